// Finds headers, checks CRCs, and accepts each packet once. Flits go to their channel's buffer as
// they arrive, and are committed or discarded when their CRC is known.
module link_rx
  import bug_pkg::*, format_pkg::*, link_pkg::*;
(
    input  logic      clk,
    input  logic      rst_n,
    input  bug_e      bug,
    input  flit_t     flit,

    // The buffers.
    output logic      store,
    output vc_t       store_vc,
    output logic      commit_earlier,
    output logic      commit_this,
    output logic      discard,

    // What a header that has passed says of our own direction.
    output logic      heard,
    output sequence_t heard_ack,
    output logic      heard_count,
    output vc_t       heard_vc,
    output credits_t  heard_credits,

    output sequence_t expected,
    output logic      ask_for_replay,
    output logic      asked_for_replay
);
  logic hunting;     // framing is lost
  logic unreleased;  // a whole new packet waits for the next header's CRC
  logic was_new;
  flits_t left;      // payload flits still to come
  sequence_t repeats;  // replayed packets still to drop
  header_t latest;
  crc_t crc;
  logic [$clog2(REPLAY_TIMEOUT)-1:0] waited;

  // While it hunts, the receiver tries each flit as a header with no payload.
  wire is_header = left == 0;
  wire header_t header = is_header ? flit : latest;
  wire is_packet = command_of(header.opcode) != 0 && !hunting;
  wire flits_t after = !is_header ? left - 1'b1 : is_packet ? payload_flits(header) : '0;
  wire is_last = after == 0;

  wire crc_t stepped = crc_step(crc, flit, is_header);
  wire complete = COVERS_OWN_PACKET ? is_last : is_header;
  wire crc_passes = crc_field(stepped) == header.crc || (bug == CRC_UNCHECKED && is_packet);
  wire is_request = header.opcode == REPLAY_REQUEST, is_start = header.opcode == REPLAY_START;
  assign heard = complete && crc_passes && (!hunting || is_request || is_start);
  assign discard = complete && !crc_passes && !hunting;

  wire is_new = is_header ? is_packet && (repeats == 0 || bug == REPLAY_DUPLICATES) : was_new;
  assign store = is_new && !discard;
  assign store_vc = vc_t'(header.vc);
  assign commit_earlier = heard && unreleased;
  assign commit_this = heard && is_new && is_last;

  assign heard_ack = header.ack;
  assign heard_count = heard && !is_request && !is_start;
  assign heard_vc = vc_t'(header.credit_vc);
  assign heard_credits = header.credits;
  assign asked_for_replay = heard && is_request;
  assign ask_for_replay = discard || (hunting && int'(waited) == REPLAY_TIMEOUT - 1);

  wire sequence_t next_expected = expected + sequence_t'(commit_earlier) + sequence_t'(commit_this);

  always_ff @(posedge clk)
    if (!rst_n) begin
      {hunting, unreleased, left, repeats, expected, waited} <= '0;
      crc <= INITIAL;
    end else begin
      {latest, was_new} <= {header, is_new};
      crc <= complete ? INITIAL : stepped;
      left <= discard ? '0 : after;
      unreleased <= is_new && is_last && !complete;
      expected <= next_expected;
      waited <= hunting && !ask_for_replay ? waited + 1'b1 : '0;

      if (discard) hunting <= 1;
      if (heard && is_start) begin
        hunting <= 0;
        repeats <= next_expected - flit[VALUE_LOW+:SEQUENCE_BITS];
      end else if (is_header && is_packet && repeats != 0) begin
        repeats <= repeats - 1'b1;
      end
    end
endmodule
