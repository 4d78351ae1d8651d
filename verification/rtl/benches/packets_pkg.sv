// Random packets for the link end, and the same packets as nvlsim's transactions.
package packets_pkg;
  import nvlsim_pkg::*, bench_pkg::*, link_pkg::*;

  function automatic nvlsim_transaction_t as_transaction(packet_t packet);
    nvlsim_transaction_t transaction = '0;
    transaction.command = nvlsim_command_e'(command_of(packet.opcode));
    transaction.source = 32'(packet.source);
    transaction.destination = 32'(packet.destination);
    transaction.vc = 32'(packet.vc);
    transaction.tag = 32'(packet.tag);
    transaction.address = packet.address;
    transaction.length = 32'(packet.length);
    transaction.element = nvlsim_element_e'(packet.element);
    transaction.operation = nvlsim_operation_e'(packet.operation);
    transaction.enables = packet.masked ? packet.enables : 0;
    transaction.data = packet.data;
    return transaction;
  endfunction

  // Data of `units` units. With `masked`, some bytes are skipped, but neither end's whole unit.
  function automatic packet_t with_data(packet_t packet, int unsigned units, bit masked);
    packet.length = 9'(16 * units);
    for (int unit = 0; unit < units; unit++) packet.data[128*unit+:128] = random_unit();
    packet.masked = masked;
    if (masked) begin
      packet.enables = (chance(50) ? '1 : random_unit()) & ~({128{1'b1}} << 16 * units);
      packet.enables[$urandom_range(6)] = 0;
      packet.enables[7] = 1;
      packet.enables[16*units-8] = 1;
      for (int n = 0; n < 128; n++) if (!packet.enables[n]) packet.data[8*n+:8] = 0;
    end
    return packet;
  endfunction

  // Any command, with fields that both formats can hold. Half are short, to crowd the headers.
  function automatic packet_t random_packet();
    packet_t packet = '0;
    bit [4:0] command = 5'($urandom_range(32'(ATOMIC), 32'(MESSAGE)));
    bit stores = carries_data(command) && !(command inside {MESSAGE, READ_RESPONSE, REDUCE_RESPONSE});
    bit masked = stores && chance(30);
    int unsigned units = $urandom_range(chance(50) ? 2 : masked ? 8 : 16, 1);
    packet.opcode = format_pkg::OPCODES[command];
    packet.source = 12'($urandom_range(1023));
    packet.destination = 12'($urandom_range(1023));
    packet.vc = vc_t'($urandom);
    packet.tag = 10'($urandom);
    packet.address = {$urandom, $urandom} >> (chance(20) ? 0 : $urandom_range(40, 26)) & ~64'hf;
    if (command inside {LOAD_REDUCE, REDUCE, MULTICAST_REDUCE, ATOMIC}) begin
      packet.element = 4'($urandom_range(NVLSIM_UINT64, NVLSIM_INT32));
      packet.operation = 4'($urandom_range(NVLSIM_XOR, NVLSIM_MIN));
    end
    packet.length = 9'(acknowledges(command) ? $urandom_range(31, 1) : 16 * units);
    if (carries_data(command)) packet = with_data(packet, units, masked);
    return packet;
  endfunction
endpackage
