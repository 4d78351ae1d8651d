// A whole bench that needs nothing but nvlsim_pkg: iSLIP against the model's, cycle by cycle.
module tb;
  import nvlsim_pkg::*;

  bit clk, rst_n;
  longint unsigned cycle;
  logic [15:0] requests, grants;
  islip dut (.clk, .rst_n, .bug(bug_pkg::NONE), .requests, .grants);

  nvlsim_scoreboard board = new("verification/rtl/benches/allocator.toml");

  initial forever #1 clk = !clk;

  always @(posedge clk) begin
    cycle <= cycle + 1;
    rst_n <= cycle >= 2;
    requests <= 16'($urandom & $urandom);
    if (!rst_n) board.reset(cycle);
    else begin
      board.requests(cycle, board.port("requests"), nvlsim_matrix_t'(requests));
      board.grants(cycle, board.port("grants"), nvlsim_matrix_t'(grants));
    end
    if (cycle == 110_000) begin
      if (!board.finish(cycle)) $fatal(1, "%s", board.summary);
      $display("%s", board.summary);
      $finish;
    end
  end
endmodule
