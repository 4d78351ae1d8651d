// Chooses the flit for each slot: a packet's, an idle, or a step of asking for or starting a replay.
module link_tx
  import bug_pkg::*, format_pkg::*, link_pkg::*;
(
    input  logic      clk,
    input  logic      rst_n,
    input  bug_e      bug,

    // The receiver.
    input  sequence_t expected,
    input  logic      ask_for_replay,
    input  logic      asked_for_replay,

    // The replay buffer.
    input  logic      has_packet,
    output logic      read,
    input  logic      read_last,
    input  flit_t     read_flit,
    input  sequence_t oldest,
    input  logic      timed_out,
    output logic      rewind,

    // The credits.
    output logic      recap,
    output vc_t       recap_vc,
    input  vc_t       tell_vc,
    input  value_t    tell_count,

    output flit_t     flit,  // a header has no CRC yet
    output logic      is_header,
    output logic      is_last
);
  typedef enum logic [2:0] {BETWEEN, PAYLOAD, REQUEST, START, RECAP} state_e;
  state_e state;
  logic must_request, must_replay;
  header_t header;

  // A request or a start follows an idle, so that its CRC covers no payload.
  assign read = state == PAYLOAD || (state == BETWEEN && has_packet && !must_request && !must_replay);
  assign rewind = state == START;
  assign recap = state == RECAP;
  assign is_header = state != PAYLOAD;
  assign is_last = !read || read_last;

  wire sequence_t start = bug == SEQUENCE_WRAP ? oldest & {1'b0, {SEQUENCE_BITS - 1{1'b1}}} : oldest;

  always_comb begin
    if (read) header = read_flit;
    else if (state == REQUEST) header = control(REPLAY_REQUEST, '0);
    else if (state == START) header = control(REPLAY_START, value_t'(start));
    else header = control(IDLE, tell_count);
    header.ack = expected + sequence_t'(bug == ACK_AHEAD && expected != 0);
    header.credit_vc = $bits(header.credit_vc)'(tell_vc);
    header.credits = credits_t'(tell_count);
    flit = is_header ? header : read_flit;
  end

  always_ff @(posedge clk)
    if (!rst_n) begin
      state <= BETWEEN;
      {must_request, must_replay, recap_vc} <= '0;
    end else begin
      must_request <= ask_for_replay || (must_request && state != REQUEST);
      must_replay <= (asked_for_replay || timed_out || must_replay) && state != START;
      recap_vc <= recap_vc + vc_t'(recap);
      case (state)
        BETWEEN: state <= must_request ? REQUEST : must_replay ? START : is_last ? BETWEEN : PAYLOAD;
        PAYLOAD: if (is_last) state <= BETWEEN;
        START:   state <= RECAP;
        RECAP:   if (&recap_vc) state <= BETWEEN;
        default: state <= BETWEEN;
      endcase
    end
endmodule
