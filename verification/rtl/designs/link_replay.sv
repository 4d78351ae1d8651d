// The replay buffer. Every packet is sent from here, and stays until it is acknowledged.
module link_replay
  import bug_pkg::*, link_pkg::*;
(
    input  logic      clk,
    input  logic      rst_n,
    input  bug_e      bug,

    input  flits_t    flits,
    output logic      has_room,
    input  logic      write,
    input  logic      write_last,
    input  flit_t     write_flit,

    output logic      has_packet,
    input  logic      read,
    output logic      read_last,
    output flit_t     read_flit,

    input  logic      heard,
    input  sequence_t heard_ack,
    output sequence_t oldest,
    output logic      timed_out,
    input  logic      rewind
);
  typedef logic [$clog2(REPLAY_FLITS):0] pointer_t;
  typedef logic [$clog2(REPLAY_FLITS)-1:0] place_t;
  typedef logic [$clog2(REPLAY_PACKETS)-1:0] slot_t;

  flit_t ring[REPLAY_FLITS];
  pointer_t starts[REPLAY_PACKETS];  // by the low bits of the sequence number
  pointer_t write_at, read_at;
  sequence_t written, next;
  logic [$clog2(REPLAY_TIMEOUT+1)-1:0] waited;

  // In a replay, an acknowledgement can pass the packet being resent, which must then stay too.
  wire sequence_t unsent = written - next, unacknowledged = written - oldest;
  wire sequence_t kept = unsent > unacknowledged ? next : oldest;
  wire sequence_t kept_packets = written - kept;
  wire pointer_t kept_flits = write_at - starts[slot_t'(kept)];
  assign has_room = int'(kept_packets) < REPLAY_PACKETS - 1 && int'(kept_flits) + int'(flits) <= REPLAY_FLITS;

  assign has_packet = unsent != 0;
  assign read_flit = ring[place_t'(read_at)];
  assign read_last = read_at + 1'b1 == starts[slot_t'(next+1'b1)];
  assign timed_out = int'(waited) == REPLAY_TIMEOUT;

  wire sequence_t resume = oldest + sequence_t'(bug == REPLAY_SKIPS_ONE && unacknowledged > 1);

  always_ff @(posedge clk)
    if (!rst_n) begin
      {write_at, read_at, written, next, oldest, waited, starts[0]} <= '0;
    end else begin
      if (write) begin
        ring[place_t'(write_at)] <= write_flit;
        write_at <= write_at + 1'b1;
      end
      if (write_last) begin
        starts[slot_t'(written+1'b1)] <= write_at + 1'b1;
        written <= written + 1'b1;
      end

      if (rewind) begin
        read_at <= starts[slot_t'(resume)];
        next <= resume;
      end else if (read) begin
        read_at <= read_at + 1'b1;
        next <= next + sequence_t'(read_last);
      end

      if (heard) oldest <= heard_ack;
      if (rewind || unacknowledged == 0 || (heard && heard_ack != oldest)) waited <= '0;
      else if (!timed_out) waited <= waited + 1'b1;
    end
endmodule
