#include "server/settings/reference.h"

#include "base/buffer.h"

enum {
    HELP_INDENT = 6,
    HELP_WIDTH = 80
};

static void add_default(struct buffer *text, const struct setting *setting)
{
    if (setting->preset)
        buffer_printf(text, "`%s`", setting->preset);
    else
        buffer_add_text(text, setting->otherwise ? setting->otherwise : "none");
}

static void add_meaning(struct buffer *text, const struct setting *setting)
{
    buffer_add_text(text, setting->help);
    if (setting->traits & PER_APP)
        buffer_add_text(text, " Per app.");
    if (setting_repeats(setting))
        buffer_add_text(text,
                        setting->traits & COMMAS ? " Repeatable, or with commas." : " Repeatable.");
    if (setting->traits & RELOADABLE)
        buffer_add_text(text, " Reread on SIGHUP.");
}

/* The meaning and the default as plain sentences. */
static void add_paragraph(struct buffer *text, const struct setting *setting)
{
    add_meaning(text, setting);
    if (setting->type != SETTING_SWITCH && (setting->preset || setting->otherwise)) {
        buffer_add_text(text, " Default: ");
        add_default(text, setting);
        buffer_add_char(text, '.');
    }
    size_t len = 0;
    for (size_t i = 0; i < text->len; i++)
        if (text->data[i] != '`')
            text->data[len++] = text->data[i];
    text->len = len;
}

static void write_help(FILE *out, const struct setting *setting, struct buffer *text)
{
    if (setting->heading)
        fprintf(out, "\n%s:\n", setting->heading);
    fprintf(out, "  --%s%s%s", setting->name, setting->hint ? " " : "",
            setting->hint ? setting->hint : "");
    add_paragraph(text, setting);
    size_t column = HELP_WIDTH;
    for (struct slice rest = buffer_slice(text); rest.data;) {
        struct slice word = slice_split(&rest, ' ');
        if (column + 1 + word.len > HELP_WIDTH) {
            column = HELP_INDENT - 1;
            fprintf(out, "\n%*s", (int)column, "");
        }
        column += (size_t)fprintf(out, " %.*s", SLICE_ARGS(word));
    }
    fputc('\n', out);
}

/* Writes `text` with a backslash before each `special`. */
static void write_escaped(FILE *out, const char *text, char special)
{
    for (; *text; text++)
        fprintf(out, "%s%c", *text == special ? "\\" : "", *text);
}

static void write_markdown(FILE *out, const struct setting *setting, struct buffer *text)
{
    if (setting->heading)
        fprintf(out, "\n### %s\n\n| Setting | Default | Meaning |\n|---|---|---|\n",
                setting->heading);
    fprintf(out, "| `%s` %s", setting->name, setting->hint ? "`" : "");
    write_escaped(out, setting->hint ? setting->hint : "", '|');
    add_default(text, setting);
    buffer_add_text(text, " | ");
    add_meaning(text, setting);
    fprintf(out, "%s| %s |\n", setting->hint ? "` " : "", buffer_text(text));
}

static void write_man(FILE *out, const struct setting *setting, struct buffer *text)
{
    if (setting->heading)
        fprintf(out, ".SS %s\n", setting->heading);
    struct buffer title = {0};
    buffer_printf(&title, ".TP\n\\fB--%s\\fR \\fI%s\\fR\n", setting->name,
                  setting->hint ? setting->hint : "");
    write_escaped(out, buffer_text(&title), '-');
    buffer_free(&title);
    add_paragraph(text, setting);
    write_escaped(out, buffer_text(text), '-');
    fputc('\n', out);
}

void reference_write(FILE *out, const struct setting *table, enum reference_format format)
{
    for (; table->name; table++) {
        struct buffer text = {0};
        if (format == REFERENCE_HELP)
            write_help(out, table, &text);
        else if (format == REFERENCE_MARKDOWN)
            write_markdown(out, table, &text);
        else
            write_man(out, table, &text);
        buffer_free(&text);
    }
}
