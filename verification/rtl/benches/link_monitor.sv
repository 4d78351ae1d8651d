// Tells a scoreboard what crosses the four ports of a link end.
module link_monitor
  import nvlsim_pkg::*, bench_pkg::*, link_pkg::*, packets_pkg::*;
#(
    parameter string FORMAT = "default"
) (
    input bit clk, rst_n, done,
    input longint unsigned cycle,
    input logic send_valid, send_ready, deliver_valid, deliver_ready,
    input packet_t send, deliver,
    input flit_t tx_flit, rx_flit
);
  scoreboard board = new(bench_file({"link-", FORMAT, ".toml"}));

  always @(posedge clk)
    if (!rst_n) board.reset(cycle);
    else if (done) board.conclude(cycle);
    else begin
      if (send_valid && send_ready) board.transaction(cycle, board.port("send"), as_transaction(send));
      board.flit(cycle, board.port("tx"), nvlsim_flit_t'(tx_flit));
      board.flit(cycle, board.port("rx"), nvlsim_flit_t'(rx_flit));
      if (deliver_valid && deliver_ready) board.transaction(cycle, board.port("deliver"), as_transaction(deliver));
    end
endmodule
