// One end of a link, as docs/link-protocol.md describes it: CRC, go-back-N replay and credits.
//
//   send -> pack -> replay -> tx -> seal -> tx_flit
//   deliver <- unpack <- a buffer for each channel <- rx <- rx_flit
//
// A flit passes each way on every cycle. Both ends leave reset together. It has no shared pool of
// credits, and no retraining.
module link_end
  import bug_pkg::*, link_pkg::*;
(
    input  logic    clk,
    input  logic    rst_n,
    input  bug_e    bug,

    input  logic    send_valid,
    output logic    send_ready,
    input  packet_t send,

    output logic    deliver_valid,
    input  logic    deliver_ready,
    output packet_t deliver,

    output flit_t   tx_flit,
    input  flit_t   rx_flit
);
  logic affordable, has_room, write, has_packet, read, read_last, timed_out, rewind, recap;
  logic is_header, is_last, heard, heard_count, ask_for_replay, asked_for_replay;
  logic store, commit_earlier, commit_this, discard, take;
  logic [VCS-1:0] has_flit;
  flits_t flits;
  flit_t write_flit, read_flit, unsealed, heads[VCS];
  sequence_t oldest, expected, heard_ack;
  vc_t recap_vc, tell_vc, heard_vc, store_vc, take_vc;
  credits_t heard_credits;
  value_t tell_count;

  link_pack pack (
      .valid(send_valid), .ready(send_ready), .packet(send),
      .fits(affordable && has_room), .flit(write_flit), .*
  );
  link_replay replay (.write_last(send_ready), .*);
  link_tx tx (.flit(unsealed), .*);
  link_seal seal (.flit(unsealed), .sealed(tx_flit), .*);

  link_credits credits (
      .vc(send.vc), .spend(send_ready), .freed(take), .freed_vc(take_vc), .tell(is_header), .*
  );

  link_rx rx (.flit(rx_flit), .*);
  for (genvar vc = 0; vc < VCS; vc++) begin : channels
    link_buffer buffer (
        .store(store && store_vc == vc), .flit(rx_flit),
        .has_flit(has_flit[vc]), .take(take && take_vc == vc), .head(heads[vc]), .*
    );
  end
  link_unpack unpack (
      .vc(take_vc), .flit(heads[take_vc]),
      .valid(deliver_valid), .ready(deliver_ready), .packet(deliver), .*
  );
endmodule
