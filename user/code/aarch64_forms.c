#include "code/aarch64_forms.h"

/* clang-format off */
#define CONDITIONS "eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|nv}"
#define INVERSES "ne|eq|cc|cs|pl|mi|vc|vs|ls|hi|lt|ge|le|gt}"
#define IMMEDIATE "#<10,12>{22:|, lsl #12}"
#define EXTENDED "{13:%wm, uxtb|%wm, uxth|%wm, uxtw|%rm, uxtx|%wm, sxtb|%wm, sxth|%wm, sxtw|%rm, sxtx} #<10,3>"
#define THREE " %rd, %rn, %rm"

#define TRANSFER(infix)                                                                            \
	"{26:{22:st|ld|ld|ld}" infix "{23:{30:b %wd|h %wd| %wd| %xd}|"                              \
	"{30:sb {22:%xd|%wd}|sh {22:%xd|%wd}|{22:sw %xd|?}}}|"                                      \
	"{22:st|ld}" infix " {23:{30:b|h|s|d}|{30:q|?|?}}%#d}, [%Xn"
#define PAIR_OFFSET "#{26:{31:<-15,7,4>|<-15,7,8>}|{30:<-15,7,4>|<-15,7,8>|<-15,7,16>}}"
#define WIDTH "{30:b|h||} "
#define SIZED(field) "{30:%w" field "|%w" field "|%w" field "|%x" field "}"

#define F(field) "{22:s|d|?|h}%#" field
#define F_THREE " " F("d") ", " F("n") ", " F("m")

#define BYTES "{30:8b|16b}"
#define HALVES "{30:4h|8h}"
#define WORDS "{30:2s|4s}"
#define LANES(low) "{" low ":" BYTES "|" HALVES "|" WORDS "|{30:1d|2d}}"
#define V(field) "v%#" field "." LANES("22")
#define VB(field) "v%#" field "." BYTES
#define VF(field) "v%#" field ".{22:" WORDS "|2d}"
#define WIDE(field) "v%#" field ".{22:8h|4s|2d}"
#define V_TWO " " V("d") ", " V("n")
#define V_LIST "{22:st1|ld1} (v%#d." LANES("10") "{12:, v%+d." LANES("10") "|}), [%Xn]"
/* The lowest bit that is set gives a lane's size in a copy, and the highest in a shift. */
#define BY_LOWEST(b, h, s, d) "{16:{17:{18:{19:?|" d "}|" s "}|" h "}|" b "}"
#define BY_HIGHEST(b, h, s, d) "{22:{21:{20:{19:?|" b "}|" h "}|" s "}|" d "}"
#define LANE(field) "v%#" field "." BY_LOWEST("b[<17,4>]", "h[<18,3>]", "s[<19,2>]", "d[<20,1>]")
#define FOR_LANE(field) BY_LOWEST("%w" field, "%w" field, "%w" field, "%x" field)
#define SHIFTED(field) "v%#" field "." BY_HIGHEST(BYTES, HALVES, WORDS, "2d")
#define SHIFTED_WIDE(field) "v%#" field "." BY_HIGHEST("8h", "4s", "2d", "?")
#define LEFT ", #" BY_HIGHEST("<16,3>", "<16,4>", "<16,5>", "<16,6>")

const struct aarch64_form aarch64_forms[] = {
	/* Branches, hints and the system */
	{ 0xffffffff, 0xd65f03c0, "ret" },
	{ 0xff9ffc1f, 0xd61f0000, "{21:br|blr|ret} %xn" },
	{ 0x7c000000, 0x14000000, "{31:b|bl} <@0,26,4>" },
	{ 0xff000010, 0x54000000, "b.{0:" CONDITIONS " <@5,19,4>" },
	{ 0x7e000000, 0x34000000, "{24:cbz|cbnz} %rd, <@5,19,4>" },
	{ 0x7e000000, 0x36000000, "{24:tbz|tbnz} %rd, #%T, <@5,14,4>" },
	{ 0xffffff1f, 0xd503201f, "{5:nop|yield|wfe|wfi|sev|sevl|?|xpaclri}" },
	{ 0xffffff3f, 0xd503233f, "{6:paciasp|pacibsp|autiasp|autibsp}" },
	{ 0xffffff3f, 0xd503241f, "bti{6:| c| j| jc}" },
	{ 0xffffffff, 0xd5033fdf, "isb" },
	{ 0xfffff8df, 0xd503389f, "{5:dsb|dmb} {8:?|ishld|ishst|ish|?|ld|st|sy}" },
	{ 0xffffffe0, 0xd53bd040, "mrs %xd, tpidr_el0" },
	{ 0xffffffe0, 0xd53be040, "mrs %xd, cntvct_el0" },
	{ 0xffffffe0, 0xd50b7420, "dc zva, %xd" },
	{ 0xffe0001f, 0xd4000001, "svc #<5,16>" },
	{ 0xffe0001f, 0xd4200000, "brk #<5,16>" },
	{ 0xffff0000, 0x00000000, "udf #<0,16>" },

	/* Integers, with an immediate */
	{ 0x1f000000, 0x10000000, "{31:adr|adrp} %xd, %A" },
	{ 0x7ffffc1f, 0x1100001f, "mov %Rd, %Rn" },
	{ 0x7fffffe0, 0x110003e0, "mov %Rd, %Rn" },
	{ 0x3f80001f, 0x3100001f, "{30:cmn|cmp} %Rn, " IMMEDIATE },
	{ 0x1f800000, 0x11000000, "{30:add|sub}{29: %Rd|s %rd}, %Rn, " IMMEDIATE },
	{ 0x7f80001f, 0x7200001f, "tst %rn, #%L" },
	{ 0x7f8003e0, 0x320003e0, "mov %Rd, #%L" },
	{ 0x1f800000, 0x12000000, "{29:and %Rd|orr %Rd|eor %Rd|ands %rd}, %rn, #%L" },
	{ 0x7f800000, 0x72800000, "movk %rd, #<5,16>{21:|, lsl #16|, lsl #32|, lsl #48}" },
	{ 0x3f800000, 0x12800000, "mov %rd, #%M" },
	{ 0x7fbffc00, 0x13001c00, "sxtb %rd, %wn" },
	{ 0x7fbffc00, 0x13003c00, "sxth %rd, %wn" },
	{ 0xfffffc00, 0x93407c00, "sxtw %xd, %wn" },
	{ 0x9fe0fc00, 0x13007c00, "{29:asr|?|lsr} %wd, %wn, #<16,5>" },
	{ 0x9fc0fc00, 0x9340fc00, "{29:asr|?|lsr} %xd, %xn, #<16,6>" },
	{ 0x1f800000, 0x13000000, "%B" },
	{ 0x7fa00000, 0x13800000, "extr" THREE ", #<10,6>" },

	/* Integers in registers */
	{ 0x7fe0ffe0, 0x2a0003e0, "mov %rd, %rm" },
	{ 0x7f2003e0, 0x2a2003e0, "mvn %rd, %rm%S" },
	{ 0x7f20001f, 0x6a00001f, "tst %rn, %rm%S" },
	{ 0x1f000000, 0x0a000000, "{21:{29:and|orr|eor|ands}|{29:bic|orn|eon|bics}}" THREE "%S" },
	{ 0x3f20001f, 0x2b00001f, "{30:cmn|cmp} %rn, %rm%S" },
	{ 0x5f2003e0, 0x4b0003e0, "neg{29:|s} %rd, %rm%S" },
	{ 0x1f200000, 0x0b000000, "{29:add|adds|sub|subs}" THREE "%S" },
	{ 0x3fe0001f, 0x2b20001f, "{30:cmn|cmp} %Rn, " EXTENDED },
	{ 0x1fe00000, 0x0b200000, "{30:add|sub}{29: %Rd|s %rd}, %Rn, " EXTENDED },
	{ 0x1fe0fc00, 0x1a000000, "{29:adc|adcs|sbc|sbcs}" THREE },
	{ 0x3fe00410, 0x3a400000, "{30:ccmn|ccmp} %rn, {11:%rm|#<16,5>}, #<0,4>, {12:" CONDITIONS },
	{ 0x7fff0fe0, 0x1a9f07e0, "cset %rd, {12:" INVERSES },
	{ 0x7fff0fe0, 0x5a9f03e0, "csetm %rd, {12:" INVERSES },
	{ 0x3fe00800, 0x1a800000, "{30:{10:csel|csinc}|{10:csinv|csneg}}" THREE ", {12:" CONDITIONS },
	{ 0x7fe0c000, 0x1ac00000, "{10:?|?|udiv|sdiv|?|?|?|?|lsl|lsr|asr|ror}" THREE },
	{ 0x7fe0e000, 0x1ac04000, "crc32{12:|c}{10:b|h|w|x} %wd, %wn, %rm" },
	{ 0x7fffe000, 0x5ac00000, "{10:rbit|rev16|{31:rev|rev32}|rev|clz|cls} %rd, %rn" },
	{ 0x7fe07c00, 0x1b007c00, "{15:mul|mneg}" THREE },
	{ 0x7fe00000, 0x1b000000, "{15:madd|msub}" THREE ", %ra" },
	{ 0xff60fc00, 0x9b207c00, "{23:s|u}mull %xd, %wn, %wm" },
	{ 0xff600000, 0x9b200000, "{23:s|u}{15:maddl|msubl} %xd, %wn, %wm, %xa" },
	{ 0xff60fc00, 0x9b407c00, "{23:s|u}mulh" THREE },

	/* Loads, stores and atomics */
	{ 0xffc00000, 0xf9800000, "prfm {3:pld|pli|pst}{1:l1|l2|l3}{0:keep|strm}, [%Xn%O]" },
	{ 0x3b000000, 0x39000000, TRANSFER("r") "%O]" },
	{ 0x3b200c00, 0x38000000, TRANSFER("ur") ", #<-12,9>]" },
	{ 0x3b200400, 0x38000400, TRANSFER("r") "{11:], #<-12,9>|, #<-12,9>]!}" },
	{ 0x3b204c00, 0x38204800, TRANSFER("r") ", {13:%wm, {15:u|s}xtw{12:| #%Z}|"
				  "%xm{15:{12:|, lsl #%Z}|, sxtx{12:| #%Z}}}]" },
	{ 0x3b000000, 0x18000000, "ldr{26:{30: %wd| %xd|sw %xd}| {30:s|d|q}%#d}, <@5,19,4>" },
	{ 0x3a000000, 0x28000000, "{22:st|ld}{23:np|p|p|p}{26:{30: %wd, %wa|{22:?|sw} %xd, %xa| %xd, %xa}|"
				  " {30:s|d|q}%#d, {30:s|d|q}%#a}, [%Xn{23:, " PAIR_OFFSET "]|], "
				  PAIR_OFFSET "|, " PAIR_OFFSET "]|, " PAIR_OFFSET "]!}" },
	{ 0x3fff7c00, 0x085f7c00, "ld{15:|a}xr" WIDTH SIZED("d") ", [%Xn]" },
	{ 0x3fe07c00, 0x08007c00, "st{15:|l}xr" WIDTH "%wm, " SIZED("d") ", [%Xn]" },
	{ 0x3fbffc00, 0x089ffc00, "{22:stlr|ldar}" WIDTH SIZED("d") ", [%Xn]" },
	{ 0x3ffffc00, 0x38bfc000, "ldapr" WIDTH SIZED("d") ", [%Xn]" },
	{ 0x3fa07c00, 0x08a07c00, "cas{22:|a}{15:|l}" WIDTH SIZED("m") ", " SIZED("d") ", [%Xn]" },
	{ 0x3f200c00, 0x38200000, "{12:ldadd|ldclr|ldeor|ldset|ldsmax|ldsmin|ldumax|ldumin|swp}"
				  "{23:|a}{22:|l}" WIDTH SIZED("m") ", " SIZED("d") ", [%Xn]" },
	{ 0xbfbff000, 0x0c007000, V_LIST },
	{ 0xbfbff000, 0x0c00a000, V_LIST },
	{ 0xbfbff000, 0x0c9f7000, V_LIST ", #{30:8|16}" },
	{ 0xbfbff000, 0x0c9fa000, V_LIST ", #{30:16|32}" },
	{ 0xbffff000, 0x0d40c000, "ld1r (v%#d." LANES("10") "), [%Xn]" },

	/* Floating point */
	{ 0xff3e7c00, 0x1e204000, "{15:fmov|fabs|fneg|fsqrt} " F("d") ", " F("n") },
	{ 0xff3e7c00, 0x1e224000, "fcvt {15:s|d|?|h}%#d, " F("n") },
	{ 0xff3c7c00, 0x1e244000, "frint{15:n|p|m|z|a|?|x|i} " F("d") ", " F("n") },
	{ 0xff200c00, 0x1e200800, "{12:fmul|fdiv|fadd|fsub|fmax|fmin|fmaxnm|fminnm|fnmul}" F_THREE },
	{ 0xff000000, 0x1f000000, "f{21:|n}{15:madd|msub}" F_THREE ", " F("a") },
	{ 0xff20fc07, 0x1e202000, "fcmp{4:|e} " F("n") ", {3:" F("m") "|#0.0}" },
	{ 0xff200c00, 0x1e200400, "fccmp{4:|e} " F("n") ", " F("m") ", #<0,4>, {12:" CONDITIONS },
	{ 0xff200c00, 0x1e200c00, "fcsel" F_THREE ", {12:" CONDITIONS },
	{ 0xff201fe0, 0x1e201000, "fmov " F("d") ", #%F" },
	{ 0x7f26fc00, 0x1e200000, "fcvt{19:n|p|m|z}{16:s|u} %rd, " F("n") },
	{ 0x7f38fc00, 0x1e200000, "{17:?|{16:s|u}cvtf " F("d") ", %rn|fcvta{16:s|u} %rd, " F("n")
				  "|fmov {16:%rd, " F("n") "|" F("d") ", %rn}}" },
	{ 0xfffefc00, 0x9eae0000, "fmov {16:%xd, v%#n.d[1]|v%#d.d[1], %xn}" },
	{ 0xdfbffc00, 0x5e21d800, "{29:s|u}cvtf {22:s|d}%#d, {22:s|d}%#n" },

	/* Advanced SIMD */
	{ 0x9f20fc00, 0x0e201c00, "{29:{22:and|bic|orr|orn}|{22:eor|bsl|bit|bif}} " VB("d") ", " VB("n")
				  ", " VB("m") },
	{ 0x9f20c400, 0x0e20c400, "{29:{23:{11:fmaxnm|fmla|fadd|fmulx|fcmeq|?|fmax|frecps}|"
				  "{11:fminnm|fmls|fsub|?|?|?|fmin|frsqrts}}|"
				  "{23:{11:fmaxnmp|?|faddp|fmul|fcmge|facge|fmaxp|fdiv}|"
				  "{11:fminnmp|?|fabd|?|fcmgt|facgt|fminp}}} " VF("d") ", " VF("n") ", " VF("m") },
	{ 0x9f20f400, 0x0e203400, "cm{29:{11:gt|ge}|{11:hi|hs}}" V_TWO ", " V("m") },
	{ 0x9f208400, 0x0e200400, "{29:s|u}{11:hadd|qadd|rhadd|?|hsub|qsub|?|?|shl|qshl|rshl|qrshl|max|"
				  "min|abd|aba}" V_TWO ", " V("m") },
	{ 0x9f20c400, 0x0e208400, "{29:{11:add|cmtst|mla|mul|smaxp|sminp|sqdmulh|addp}|"
				  "{11:sub|cmeq|mls|pmul|umaxp|uminp|sqrdmulh}}" V_TWO ", " V("m") },
	{ 0x9f201c00, 0x0e200000, "{29:s|u}{13:addl|subl|?|?|mlal|mlsl|mull}{30:|2} " WIDE("d") ", " V("n")
				  ", " V("m") },
	{ 0x9f20dc00, 0x0e201000, "{29:s|u}{13:addw|subw}{30:|2} " WIDE("d") ", " WIDE("n") ", " V("m") },
	{ 0x9f3f0c00, 0x0e200800, "{29:{12:rev64|rev16|?|?|cls|cnt|?|?|?|?|?|abs}|"
				  "{12:rev32|?|?|?|clz|{22:mvn|?|?}|?|?|?|?|?|neg}}" V_TWO },
	{ 0x9f3fcc00, 0x0e208800, "cm{29:{12:gt|eq|lt}|{12:ge|le|?}}" V_TWO ", #0" },
	{ 0xbf3ffc00, 0x0e212800, "xtn{30:|2} " V("d") ", " WIDE("n") },
	{ 0x9fbffc00, 0x0e21d800, "{29:s|u}cvtf " VF("d") ", " VF("n") },
	{ 0x9fbffc00, 0x0ea1b800, "fcvtz{29:s|u} " VF("d") ", " VF("n") },
	{ 0x9fbffc00, 0x0ea0f800, "{29:fabs|fneg} " VF("d") ", " VF("n") },
	{ 0xbf3ffc00, 0x0e31b800, "addv {22:b|h|s}%#d, " V("n") },
	{ 0x9f3ffc00, 0x0e303800, "{29:s|u}addlv {22:h|s|d}%#d, " V("n") },
	{ 0x9f3efc00, 0x0e30a800, "{29:s|u}{16:maxv|minv} {22:b|h|s}%#d, " V("n") },
	{ 0xfffffc00, 0x5ef1b800, "addp d%#d, v%#n.2d" },
	{ 0xbf208c00, 0x0e000800, "{12:?|uzp|trn|zip}{14:1|2}" V_TWO ", " V("m") },
	{ 0xbfe08400, 0x2e000000, "ext " VB("d") ", " VB("n") ", " VB("m") ", #<11,4>" },
	{ 0xbfe0fc00, 0x0e000000, "tbl " VB("d") ", (v%#n.16b), " VB("m") },
	{ 0xbfe0f400, 0x0e000400, "dup v%#d." BY_LOWEST(BYTES, HALVES, WORDS, "2d") ", {11:" LANE("n") "|"
				  FOR_LANE("n") "}" },
	{ 0xbfe0fc00, 0x0e003c00, "umov " FOR_LANE("d") ", " LANE("n") },
	{ 0xffe0fc00, 0x4e001c00, "mov " LANE("d") ", " FOR_LANE("n") },
	{ 0xffe08400, 0x6e000400, "mov " LANE("d") ", v%#n."
				  BY_LOWEST("b[<11,4>]", "h[<12,3>]", "s[<13,2>]", "d[<14,1>]") },
	{ 0xffe0fc00, 0x5e000400, "mov " BY_LOWEST("b", "h", "s", "d") "%#d, " LANE("n") },
	{ 0x9ff89c00, 0x0f000400, "{29:movi|mvni} v%#d." WORDS ", #%V{13:|, lsl #8|, lsl #16|, lsl #24}" },
	{ 0x9ff8dc00, 0x0f008400, "{29:movi|mvni} v%#d." HALVES ", #%V{13:|, lsl #8}" },
	{ 0x9ff8fc00, 0x0f00e400, "movi {29:" VB("d") ", #%V|{30:d%#d|v%#d.2d}, #%W}" },
	{ 0x9f80ec00, 0x0f000400, "{29:s|u}{12:shr|sra} " SHIFTED("d") ", " SHIFTED("n") ", #%H" },
	{ 0x9f80fc00, 0x0f005400, "{29:shl|sli} " SHIFTED("d") ", " SHIFTED("n") LEFT },
	{ 0xbf80fc00, 0x0f008400, "shrn{30:|2} " SHIFTED("d") ", " SHIFTED_WIDE("n") ", #%H" },
	{ 0x9f80fc00, 0x0f00a400, "{29:s|u}shll{30:|2} " SHIFTED_WIDE("d") ", " SHIFTED("n") LEFT },
	{ 0 },
};
/* clang-format on */
