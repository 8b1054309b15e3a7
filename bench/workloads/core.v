// An RV32IM core with RVFI, for waveforms of a real run. Its adders are made of gates, and it keeps
// cache tags and a branch predictor, so that the whole design has thousands of signals.
module full_adder (input a, b, carry_in, output sum, carry_out);
  assign sum = a ^ b ^ carry_in;
  assign carry_out = a & b | carry_in & (a ^ b);
endmodule

module adder (input [31:0] a, b, input carry_in, output [31:0] sum);
  wire [32:0] carry  /* verilator split_var */;
  assign carry[0] = carry_in;
  for (genvar i = 0; i < 32; i++) begin : place
    full_adder gate (a[i], b[i], carry[i], sum[i], carry[i+1]);
  end
endmodule

module tags (input clk, enable, input [31:0] address, output hit);
  wire [127:0] hits;
  assign hit = |hits;
  for (genvar i = 0; i < 128; i++) begin : line
    reg valid;
    reg [20:0] tag;
    reg [15:0] uses;
    wire chosen = enable && address[10:4] == i;
    assign hits[i] = chosen && valid && tag == address[31:11];
    always @(posedge clk) if (chosen) {valid, tag, uses} <= {1'b1, address[31:11], uses + 16'd1};
  end
endmodule

module predictor (input clk, enable, taken, input [31:0] pc, target);
  for (genvar i = 0; i < 256; i++) begin : entry
    reg [1:0] trend;
    reg [31:0] last_target;
    wire chosen = enable && pc[9:2] == i;
    always @(posedge clk)
      if (chosen) begin
        trend <= taken ? trend + (trend < 3) : trend - (trend > 0);
        last_target <= target;
      end
  end
endmodule

module execute (
    input clk,
    output done,
    output reg [31:0] pc,
    output [31:0] word, a, b, address, loaded, stored,
    output reg [31:0] result,
    output [4:0] rd,
    output [3:0] read_mask, write_mask
);
  reg [7:0] memory[0:'h3ffff];
  reg [31:0] x[0:31];
  initial begin
    $readmemh("program.hex", memory);
    if (!$value$plusargs("entry=%h", pc)) $fatal;
    x[2] = 'h40000;
  end

  assign word = {memory[pc+3], memory[pc+2], memory[pc+1], memory[pc]};
  wire [6:0] kind = word[6:0];
  wire [2:0] how = word[14:12];
  wire is_load = kind == 'h03, is_store = kind == 'h23, is_branch = kind == 'h63;
  wire is_jal = kind == 'h6f, is_jalr = kind == 'h67, has_rs2 = kind == 'h33;
  wire [31:0] upper = {word[31:12], 12'b0};
  wire [31:0] immediate = {{20{word[31]}}, word[31:25], is_store ? word[11:7] : word[24:20]};
  wire [31:0] offset = is_jal ? {{12{word[31]}}, word[19:12], word[20], word[30:21], 1'b0}
                              : {{20{word[31]}}, word[7], word[30:25], word[11:8], 1'b0};
  assign a = x[word[19:15]], b = x[word[24:20]];
  assign rd = is_store || is_branch ? 0 : word[11:7];

  wire [31:0] operand = has_rs2 ? b : immediate, sum, next, target;
  wire subtracts = has_rs2 && word[30];
  adder of_operands (a, subtracts ? ~operand : operand, subtracts, sum);
  adder of_address (a, immediate, 1'b0, address);
  adder of_next (pc, 4, 1'b0, next);
  adder of_target (pc, offset, 1'b0, target);

  wire [3:0] mask = how[1] ? 15 : how[0] ? 3 : 1;
  wire [17:0] at = address;
  assign read_mask = is_load ? mask : 0, write_mask = is_store ? mask : 0;
  assign loaded = {memory[at+3], memory[at+2], memory[at+1], memory[at]}, stored = b;
  wire is_less = how[1] ? a < b : $signed(a) < $signed(b);
  wire taken = (how[2] ? is_less : a == b) ^ how[0];
  wire [63:0] product = {{32{a[31] && how != 3}}, a} * {{32{b[31] && how == 1}}, b};
  wire signed [31:0] shifted = $signed(a) >>> operand[4:0];
  wire signed [31:0] quotient = $signed(a) / $signed(b), rest = $signed(a) % $signed(b);

  always @*
    if (kind == 'h37) result = upper;
    else if (kind == 'h17) result = pc + upper;
    else if (is_jal || is_jalr) result = next;
    else if (is_load)
      result = how[1] ? loaded : how[0] ? {{16{loaded[15] && !how[2]}}, loaded[15:0]}
                                        : {{24{loaded[7] && !how[2]}}, loaded[7:0]};
    else if (has_rs2 && word[25])
      case (how)
        0: result = product[31:0];
        4: result = quotient;
        5: result = a / b;
        6: result = rest;
        7: result = a % b;
        default: result = product[63:32];
      endcase
    else
      case (how)
        0: result = sum;
        1: result = a << operand[4:0];
        2: result = $signed(a) < $signed(operand);
        3: result = a < operand;
        4: result = a ^ operand;
        5: result = word[30] ? shifted : a >> operand[4:0];
        6: result = a | operand;
        7: result = a & operand;
      endcase

  // A miss costs a cycle.
  wire has_code, has_data;
  tags of_code (clk, 1'b1, pc, has_code);
  tags of_data (clk, is_load || is_store, address, has_data);
  predictor of_branches (clk, done && is_branch, taken, pc, target);
  assign done = has_code && (has_data || !(is_load || is_store));

  always @(posedge clk)
    if (done) begin
      pc <= is_jalr ? address & ~1 : is_jal || is_branch && taken ? target : next;
      if (rd != 0) x[rd] <= result;
      for (int i = 0; i < 4; i++) if (write_mask[i]) memory[at+i] <= stored[8*i+:8];
    end
endmodule

module core;
  reg clk = 0;
  always #5 clk = !clk;

  wire rvfi_valid;
  wire [31:0] rvfi_pc_rdata, rvfi_insn, rvfi_rs1_rdata, rvfi_rs2_rdata, rvfi_rd_wdata;
  wire [31:0] rvfi_mem_addr, rvfi_mem_rdata, rvfi_mem_wdata;
  wire [4:0] rvfi_rd_addr;
  wire [3:0] rvfi_mem_rmask, rvfi_mem_wmask;
`ifdef PORT_ONLY
  /* verilator tracing_off */
`endif
  execute unit (
      clk, rvfi_valid, rvfi_pc_rdata, rvfi_insn, rvfi_rs1_rdata, rvfi_rs2_rdata, rvfi_mem_addr,
      rvfi_mem_rdata, rvfi_mem_wdata, rvfi_rd_wdata, rvfi_rd_addr, rvfi_mem_rmask, rvfi_mem_wmask
  );

  initial begin
    $dumpfile("run.vcd");
    $dumpvars;
  end
endmodule
