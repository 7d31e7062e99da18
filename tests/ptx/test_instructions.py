"""Forms of PTX that nvcc rarely writes. Each case computes an offset, and stores a byte there."""

import itertools

import pytest
from ptx_reader import POINTER, Reading, module, walk

STORE = "add.s64 %rd2, %rd0, %rd1; st.global.u8 [%rd2], 0;"
UNKNOWN = Reading.IN_PART, {}
TWICE = """.func (.param .b32 y) twice(.param .b32 x) {
.reg .b32 %r<2>; ld.param.b32 %r0, [x]; add.s32 %r1, %r0, %r0; st.param.b32 [y], %r1; ret; }"""
SWITCH = "T: .branchtargets A, B; brx.idx %r2, T; A: mov.u32 %r1, 4; bra E; B: mov.u32 %r1, 5; E:"
TRUE = "setp.eq.u32 %p1, 1, 1;"
CHOOSE = "selp.u32 %r1, 1, 0, %p1;"


def offset_of(code, *words):
    reading, ends = walk(module(f"{code} {STORE}", TWICE), POINTER, *words)
    return ends[0][0] if reading == Reading.WHOLLY else (reading, ends)


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("add.s32 %r1, 0x7fffffff, 1;", -(2**31)),
        ("div.s32 %r1, -7, 2;", -3),
        ("div.u32 %r1, -7, 2;", 2**31 - 4),
        ("rem.u32 %r1, -1, 10;", 5),
        ("div.s32 %r1, 1, 0;", UNKNOWN),
        ("mul.hi.s32 %r1, -2, 3;", -1),
        ("mul.hi.u32 %r1, -2, 3;", 2),
        ("mul.hi.u64 %rd3, -1, 7; cvt.u32.u64 %r1, %rd3;", 6),
        ("mad.hi.u32 %r1, -2, 3, 10;", 12),
        ("mul.wide.s16 %r1, 0xffff, 5;", -5),
        ("mad.wide.u16 %r1, 0xffff, 2, 2;", 2**17),
        ("mul24.lo.s32 %r1, 0xffffff, 3;", -3),
        ("mad24.lo.u32 %r1, 0x1000002, 3, 1;", 7),
        ("mul24.hi.u32 %r1, 2, 3;", UNKNOWN),
        ("add.sat.s32 %r1, 0x7fffffff, 1;", UNKNOWN),
        ("add.cc.u32 %r2, -1, 1; addc.u32 %r1, 0, 0;", UNKNOWN),
        ("min.relu.s32 %r1, -1, 1;", UNKNOWN),
        ("add.u16x2 %r1, %tid.x, %tid.x;", UNKNOWN),
        ("cvt.sat.u8.s32 %r1, 300;", UNKNOWN),
        ("shl.b32 %r1, 1, 32;", 0),
        ("shr.s32 %r1, -8, 100;", -1),
        ("shr.u32 %r1, -8, 32;", 0),
        ("shr.b32 %r1, -8, 28;", 15),
        ("min.u32 %r1, -1, 3;", 3),
        ("min.s32 %r1, -1, 3;", -1),
        ("abs.s32 %r1, -3;", 3),
        ("not.b32 %r1, 5;", -6),
        ("popc.b32 %r1, -1;", 32),
        ("clz.b32 %r1, 0;", 32),
        ("clz.b64 %r1, 1;", 63),
        ("bfe.u32 %r1, 0xabcd, 4, 8;", 0xBC),
        ("bfe.s32 %r1, 0xabcd, 4, 8;", 0xBC - 256),
        ("bfe.u32 %r1, -1, 28, 8;", UNKNOWN),
        ("bfi.b32 %r1, 0x123, 0xffff, 4, 8;", 0xF23F),
        ("mov.b64 %rd3, 0xfffffffe00000005; mov.b64 {%r1, %r2}, %rd3;", 5),
        ("mov.b64 %rd3, 0xfffffffe00000005; mov.b64 {_, %r1}, %rd3;", -2),
        ("mov.b32 %r2, 0x80010002; mov.b32 {%rs1, %rs2}, %r2; cvt.u32.u16 %r1, %rs2;", 0x8001),
        (f"setp.lo.u32 %p1, -1, 1; {CHOOSE}", 0),
        (f"setp.hs.u32 %p1, -1, 1; {CHOOSE}", 1),
        (f"setp.lt.s16 %p1, 0x8000, 1; {CHOOSE}", 1),
        (f"{TRUE} setp.eq.u32 %p2|%p1, 1, 1; {CHOOSE}", UNKNOWN),
        (f"{TRUE} setp.eq.and.u32 %p1, 1, 1, !%p1; {CHOOSE}", UNKNOWN),
        (f"{TRUE} not.pred %p1, %p1; {CHOOSE}", 0),
        (f"mov.pred %p1, 2; {CHOOSE}", 1),
        ("selp.u32 %r1, 1, 0, 2;", UNKNOWN),
        (f"{TRUE} mov.u32 %r1, 1; @%p1 mad.lo.s32 %r1, %r1, 2, 3; @!%p1 neg.s32 %r1, %r1;", 5),
        ("mov.u32 %r1, 1; vote.sync.any.pred %p1, %p2, -1; @%p1 mov.u32 %r1, 2;", UNKNOWN),
        ("mov.u32 %r1, 010 + 0x10 - -1U;", 25),
        ("mov.u32 %r1, 1 + 2 * 3;", UNKNOWN),
        ("mov.u32 %r1, 1 << 2;", UNKNOWN),
        ("mov.u32 %r1, !5;", UNKNOWN),
        ("mov.u32 %r1, ~5;", UNKNOWN),
        ("mov.b32 %r1, 0f00000001;", UNKNOWN),
        ("mov.u32 %r1, WARP_SZ;", 32),
        ("mov.u32 %r1, 1; { .reg .b32 %r1; mov.u32 %r1, 2; }", 1),
        ("mov.u32 %r1, 1; { .reg .b32 %r<2>; mov.u32 %r1, 2; }", 1),
        ("mov.u32 %r1, 1; { .reg .b32 %r<1>; mov.u32 %r1, 2; }", 2),
        (".reg .b32 t; mov.u32 t, 1; { .reg .b32 t<2>; mov.u32 t, 2; } mov.u32 %r1, t;", 2),
        ("mov.u32 %r1, 1;" + "{ bra L; mov.u32 %r1, 9; L: add.s32 %r1, %r1, 1; }" * 2, 3),
        (f"mov.u32 %r2, 0; {SWITCH}", 4),
        (f"mov.u32 %r2, 1; {SWITCH}", 5),
        (f"mov.u32 %r2, %clock; {SWITCH}", UNKNOWN),
        (
            "{ .param .b32 x; .param .b32 y; st.param.b32 [x], 21; call (y), twice, (x);"
            " ld.param.b32 %r1, [y]; }",
            42,
        ),
    ],
)
def test_an_instruction_gives_its_value_or_none(code, value):
    assert offset_of(f"{code} cvt.s64.s32 %rd1, %r1;") == value


def extended(value, type):
    bits = int(type[1:])
    value %= 1 << bits
    return value - (value >> (bits - 1) << bits) * (type[0] == "s")


def test_a_conversion_between_any_two_widths_cuts_or_extends():
    types = [f"{kind}{bits}" for kind in "us" for bits in (8, 16, 32, 64)]
    for to, of, value in itertools.product(types, types, (0x18283848, 0x1F1F2F3F4, 2**64 - 200)):
        register = {"32": "%r1", "64": "%rd1"}.get(to[1:], "%rs1")
        code = f"ld.param.u64 %rd3, [a]; cvt.{to}.{of} {register}, %rd3;"
        code += f"cvt.s64.{to} %rd1, {register}; shr.s64 %rd1, %rd1, 4;"
        expected = extended(extended(extended(value, of), to), "s64") >> 4
        assert offset_of(code, value) == expected, (to, of)


@pytest.mark.parametrize(
    ("last", "footprint"),
    [
        ("", (Reading.WHOLLY, {0: (32, 48)})),
        (", 16", (Reading.WHOLLY, {0: (32, 48)})),
        (", 0", (Reading.WHOLLY, {})),
        (", 4", UNKNOWN),
        (", %p1", (Reading.WHOLLY, {})),
        (", !%p1", (Reading.WHOLLY, {0: (32, 48)})),
    ],
)
def test_an_asynchronous_copy_reads_only_what_it_is_asked_to(last, footprint):
    code = f"{TRUE} cp.async.cg.shared.global [tile], [%rd0+32], 16{last};"
    assert walk(module(code, ".shared .align 16 .b8 tile[16];"), POINTER) == footprint


def test_a_size_that_is_added_to_a_rounded_pointer_is_not_taken_for_the_pointer():
    code = "ld.param.u64 %rd1, [a]; shr.u64 %rd0, %rd0, 8; shl.b64 %rd0, %rd0, 8;"
    assert offset_of(code, 100) == UNKNOWN


def test_a_kernel_whose_grid_counts_clusters_is_not_read():
    text = module("").replace(")\n{", ") .blocksareclusters .reqntid 32 .reqnctapercluster 2\n{")
    assert walk(text, POINTER)[0] == Reading.BAD


def test_a_pattern_in_shared_memory_does_not_use_up_the_work_for_the_arrays():
    given_up = """mov.u32 %r1, %tid.x; mov.u32 %r4, tile; mad.lo.s32 %r3, %r1, %r1, %r4;
        st.shared.u8 [%r3], 0; sub.s32 %r1, %r1, 1; setp.ge.u32 %p1, %r1, 254; @%p1 ret;
        mov.u32 %r1, %ctaid.x; mov.u32 %r2, %r1;"""
    swizzled = """add.s32 %r2, %r2, 1; xor.b32 %r3, %r2, %r1; add.s32 %r3, %r3, %r4;
        st.shared.u8 [%r3], 0;"""
    in_the_middle = "setp.eq.u32 %p1, %r1, 50; @%p1 st.global.u8 [%rd0], 0;"
    text = module(given_up + swizzled * 1500 + in_the_middle, ".shared .b8 tile[65536];")
    assert walk(text, POINTER, block=(256, 1, 1), grid=(99, 1, 1))[1] == {0: (0, 1)}
