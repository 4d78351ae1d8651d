// The seeded bugs. Every design has a `bug` input; tied to NONE, their logic is optimised away.
// A bench sets it from `+bug=NAME`, where NAME is one of these in lower case, with `-` for `_`.
package bug_pkg;
  typedef enum logic [4:0] {
    NONE = 0,

    ROUND_TIES_AWAY  = 1,  // a tie in bfloat16 rounds away from zero
    FLUSH_SUBNORMALS = 2,  // a subnormal sum becomes zero
    NAN_PAYLOAD      = 3,  // a lone NaN keeps its own bits
    UNSIGNED_COMPARE = 4,  // min and max take int32 for uint32
    SATURATING_SUM   = 5,  // an unsigned sum saturates, and does not wrap

    CRC_SKIPS_ENABLES = 6,   // the sender's CRC leaves out the byte-enable flit
    CRC_UNCHECKED     = 7,   // the receiver does not check the CRC in a packet's header
    REPLAY_SKIPS_ONE  = 8,   // a replay begins one packet after the one that it names
    REPLAY_DUPLICATES = 9,   // the receiver accepts replayed packets that it already has
    ACK_AHEAD         = 10,  // the acknowledgement is one too high
    CREDIT_OFF_BY_ONE = 11,  // the sender does not count the header when it checks for credits
    SEQUENCE_WRAP     = 12,  // a replay start loses the top bit of its sequence number
    ADDRESS_TRUNCATED = 13,  // the extension loses address bit 63
    CRC_NO_FINAL_XOR  = 14,  // the sender leaves out the CRC's final xor

    MISROUTE        = 15,  // one destination leaves by the wrong port
    QUEUE_OVERTAKE  = 16,  // a packet that arrives as its queue is read passes those that wait
    CREDIT_RACE     = 17,  // a credit returns as the last is spent, and the spending is lost
    FULL_ONE_EARLY  = 18,  // an input takes itself for full with one slot free
    ISLIP_POINTER   = 19,  // a grant pointer moves even if its grant is refused
    ISLIP_ITERATION = 20   // pointers also move on matches of the second iteration
  } bug_e;
endpackage
