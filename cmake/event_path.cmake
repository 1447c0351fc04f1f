# Has the linker put the functions that an event runs through side by side. An idle server wakes
# with cold caches, and then pays for each page of code that it touches.
#
# These are the functions that valgrind's callgrind shows as called for each event. Only speed
# depends on the list: a name that is gone is ignored.
set(event_path
    # Every event
    add_frame add_members backlog_consume backlog_gather_shared batch_commit batch_unref
    channel_count_event channel_encode do_nothing event_check_name event_parse fanout_open_batch
    find_or_frame flush frame_message memory_add message_add_event on_flush on_message quote
    rawjson_pick rawjson_text run_tasks seal send_some skip_name skip_string skip_value
    subscriber_push table_find table_hash transmit utf8_decode utf8_valid wake write_tcp
    # From a WebSocket, and through the embedded broker
    add_command callback_push client_event_command client_event_parse client_event_publish
    command_queue_add_message command_queue_afford_message command_queue_free command_receive
    deliver_message deliver_oldest deliver_published deliver_waiting drop_command first_match
    glob_match hub_is_subscribed lws_engine_give_turn lws_engine_read memory_history_rule
    memory_is_up memory_publish on_event on_published on_readable on_ready queue_without read_socket
    report
    run_commands slice_split socket_id_format socket_id_parse socket_stop_waiting subscription_find
    websocket_drop_partial write_control_frame
    # From Redis
    buffer_add_u64 on_socket redis_flow_on_classic redis_subscriptions_take_push report_payload
    take_line
    # From HTTP
    add_channel add_chunk add_head answer api_authenticate api_publish_event api_secret_matches
    api_signature_check append bearer_credential buffer_text channel_name_problem check_body_size
    check_line_ends check_room deliver execute find_route finish is_publish join_queue
    llhttp__internal__run llhttp__on_body llhttp__on_header_field llhttp__on_header_value
    llhttp__on_url llhttp__on_version llhttp_message_needs_eof llparse__match_sequence_id
    llparse__match_sequence_to_lower local_path max_body_bytes on_begin on_body on_end on_flush_due
    on_head_end on_name_end on_part_end on_piece on_received on_request output_add output_consume
    parameter pick_fields read_input read_payload request_decode request_header request_read_args
    request_reader_add request_reader_add_body request_reader_clear request_reader_dispatch
    request_reader_end_head send_answer serve settle slice_trim socket_set_deadline start
    start_requests tcp_queue timer_start try_paths update_watch
    # To Redis, and back from a history
    add_string envelope_take fail_overtaken history_rules_match_acks merge on_function_reply
    on_replied on_reply redis_call redis_calls_slot redis_flow_on_sharded redis_link_send
    redis_link_unsent_bytes redis_link_write redis_op_send redis_publish redis_rules_match
    redis_slot redis_slot_tag redis_view_of report_gaps take_answered write_queued)

list(TRANSFORM event_path REPLACE ".+" "*(.text.\\0 .text.\\0.*)")
list(JOIN event_path "\n" event_sections)
set(event_script ${PROJECT_BINARY_DIR}/event_path.ld)
file(CONFIGURE OUTPUT ${event_script}
     CONTENT "SECTIONS { .text.event_path : {\n${event_sections}\n} } INSERT BEFORE .text;\n")

include(CheckLinkerFlag)
check_linker_flag(C "LINKER:-T,${event_script}" linker_inserts_sections)
if(linker_inserts_sections AND NOT CRIER_SANITIZE)
  target_compile_options(crier_core PRIVATE -ffunction-sections)
  target_link_options(crier PRIVATE -ffunction-sections "LINKER:-T,${event_script}")
  set_property(TARGET crier APPEND PROPERTY LINK_DEPENDS ${event_script})
endif()
