// A very small RV32 core that knows only what count.S needs, with a trace port of its own.
// `iverilog -DFAULTY` gives it a fault in its adder.
module bench;
  reg clk = 0;
  always #5 clk = !clk;

  reg [7:0] memory[32'h10000:32'h100ff];
  reg [31:0] x[0:31], pc = 32'h10000;
  wire [31:0] word = {memory[pc+3], memory[pc+2], memory[pc+1], memory[pc]};
  wire [31:0] a = x[word[19:15]], b = x[word[24:20]];
  wire [31:0] immediate = {{20{word[31]}}, word[31:20]};
  wire [31:0] branch = {{20{word[31]}}, word[7], word[30:25], word[11:8], 1'b0};
  wire [31:0] jump = {{12{word[31]}}, word[19:12], word[20], word[30:21], 1'b0};

  // An instruction retires in every other cycle.
  reg retired = 0;
  reg [31:0] retired_pc, retired_word, result;
  reg [4:0] destination;

  always @(posedge clk) begin
    retired <= !retired;
    if (retired) begin
      if (destination != 0) x[destination] <= result;
      if (retired_word == 32'h0000006f) #1 $finish;  // j .
    end else begin
      retired_pc <= pc;
      retired_word <= word;
      destination <= word[6:0] == 7'h63 ? 0 : word[11:7];
      result <= pc + 4;
      pc <= pc + 4;
      case (word[6:0])
`ifdef FAULTY
        7'h13: result <= (a + immediate) & ~32'h10;
`else
        7'h13: result <= a + immediate;  // addi
`endif
        7'h63: if (a != b) pc <= pc + branch;  // bne
        7'h67: pc <= a + immediate;  // jalr
        7'h6f: pc <= pc + jump;  // jal
      endcase
    end
  end

  initial begin
    x[0] = 0;
    $readmemh("count.hex", memory);
    $dumpfile("run.vcd");
    $dumpvars(1, bench);
  end
endmodule
