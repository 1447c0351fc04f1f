CREATE TABLE channel_members (
    channel text NOT NULL,
    user_id text NOT NULL,
    user_info jsonb,
    PRIMARY KEY (channel, user_id)
);
