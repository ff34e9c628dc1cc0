"""Random C kernels with one defined result, given `-fwrapv` and `-ffp-contract=off`.

Expressions have no side effects, every operation is cast to its type, and a thread stores only to its own outputs.
"""

import random
from pathlib import Path

import numpy as np

THREADS, INPUTS, OUTPUTS = 70, 256, 8  # the last wave is partial on both vendors
SIZES = f"enum {{ THREADS = {THREADS}, INPUTS = {INPUTS}, OUTPUTS = {OUTPUTS} }};\n"
HEADER = SIZES + Path(__file__).with_suffix(".h").read_text()

PLAIN_INTEGERS = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
INTEGERS = [*PLAIN_INTEGERS * 3, "i128", "u128", "i24", "u37"]
FLOATS = ["f16", "b16", "f32", "f32", "f64", "f64"]
SCALARS = INTEGERS + FLOATS * 2
ELEMENTS = [*PLAIN_INTEGERS, "f16", "f32", "f64"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

# In a form, X is any expression of the type T, and N a number below its width, WIDTH.
INTEGER_FORMS = [
    *(f"X {operator} X" for operator in "++--**&|^"),
    *(f"{name}(X, X)" for name in ("quotient", "modulo", "least", "greatest", "distance")),
    *(f"X {shift} {amount}" for shift in ("<<", ">>") for amount in ("N", "(u32)X % WIDTH")),
    *(f"X {operator} {by}" for operator in "/%" for by in ("(T)(N + 1)", "(T)(thread % 100 + 1)")),
    "-X",
    "~X",
    "checked_sum(X, X)",
]
PLAIN_INTEGER_FORMS = [
    *(f"__builtin_{name}g((uWIDTH)X, N)" for name in ("clz", "ctz")),
    *(f"__builtin_rotate{side}WIDTH(X, X)" for side in ("left", "right")),
    *(f"__builtin_elementwise_{name}_sat(X, X)" for name in ("add", "sub")),
    "__builtin_popcountg((uWIDTH)X)",
    "__builtin_bitreverseWIDTH(X)",
    "__builtin_bswap64(X) >> (64 - WIDTH)",
    "checked_product(X, X)",
]
# What back ends have single instructions for. W is a wider type, and M a number below its width.
WIDENING_FORMS = [
    "(W)X * (W)X >> M",
    "(W)X * (W)X >> WIDTH",
    "((W)X * (W)X + ((W)1 << (WIDTH - 2))) >> (WIDTH - 1)",
    "((W)X * (W)X + (W)X * (W)X) >> M",
    "((W)X + (W)X + 1) >> 1",
    "((W)X << WIDTH | (uWIDTH)X) >> M",
    "least<W>(greatest<W>((W)X - (W)X, 0), ((W)1 << N) - 1)",
]
FLOAT_FORMS = [*(f"X {operator} X" for operator in "+-*/" * 2), "-X", "least(X, X)", "greatest(X, X)"]
# F is the suffix of C's functions for the type.
LIBRARY_FORMS = [
    *(f"__builtin_{name}F(X)" for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round")),
    *(f"__builtin_{name}F(nonzero(X), X)" for name in ("fmin", "fmax")),
    "__builtin_fmaF(X, X, X)",
    "__builtin_copysignF(X, number(X))",
]
SUFFIXES = {"f32": "f", "f64": ""}


def width(kind):
    return int(kind[1:])


def inputs(seed):
    """Any bits, small numbers, and the limits of each width."""
    rng = np.random.default_rng(seed)
    limits = [((1 << bits) + step) % (1 << 64) for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0)]
    kinds = [
        rng.integers(1 << 64, size=INPUTS, dtype="u8"),
        rng.integers(-20, 20, INPUTS).view("u8"),
        rng.choice(np.array(limits, "u8"), INPUTS),
    ]
    return np.choose(rng.choice([0, 0, 0, 1, 2], INPUTS), kinds)


class Writer:
    def __init__(self, seed, as_ptx):
        self.as_ptx = as_ptx
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.fields = [self.pick(SCALARS) for _ in range(self.rng.randint(1, 3))]
        self.array = self.pick(SCALARS)
        self.vectors = [(self.pick(ELEMENTS), self.pick([2, 2, 3, 4, 4, 8])) for _ in range(2)]
        self.scalars = [self.pick(SCALARS) for _ in range(4)]
        self.has_helper = False

    def place(self, depth):
        """Something to read or assign, and its type."""
        scalar, field, vector = (
            self.rng.randrange(len(x)) for x in (self.scalars, self.fields, self.vectors)
        )
        element, count = self.vectors[vector]
        options = [(f"x{scalar}", self.scalars[scalar])] * 5 + [
            (f"{self.pick('st')}.f{field}", self.fields[field]),
            (f"{self.pick('st')}.{self.pick(['low', 'high'])}", "i32"),
            (f"s.array[{self.index(3, depth)}]", self.array),
            (f"v{vector}[{self.index(count, depth)}]", element),
        ]
        return self.pick(options)

    def index(self, count, depth):
        if depth <= 0 or self.rng.random() < 0.4:
            return self.pick([self.rng.randrange(count), f"(thread + {self.rng.randrange(count)}) % {count}"])
        return f"{self.expression('u32', depth - 1)} % {count}"

    def literal(self, kind):
        if kind in FLOATS:
            return f"({kind}){self.pick([0.0, -0.0, 0.5, 1.0, -3.0, 1e-7, 6e4, 1e-39, self.rng.uniform(-9, 9)])}f"
        power = 1 << self.rng.randrange(min(width(kind), 64))
        return f"({kind}){self.pick([power, power - 1, self.rng.getrandbits(64), self.rng.randrange(9)])}ull"

    def loaded(self, kind, depth):
        word = f"in[{self.index(INPUTS, depth)}]"
        if kind not in FLOATS:
            return (
                f"({kind})({word} * (u128)0x{self.rng.getrandbits(64):x} << 64 | {word})"
                if width(kind) > 64
                else f"({kind}){word}"
            )
        if self.rng.random() < 0.3:
            return f"number(__builtin_bit_cast({kind}, (u{width(kind)}){word}))"
        return f"({kind})((i16){word} / 64.f)"

    def converted(self, text, source, target):
        if self.as_ptx and {source, target} & {"i128", "u128"} and {source, target} & {*FLOATS}:
            return self.converted(self.converted(text, source, "i64"), "i64", target)  # LLVM cannot
        if source in FLOATS and target not in FLOATS:
            if self.rng.random() < 0.3:
                return f"({target})digest({text})"
            high = 2.0 ** (width(target) - (target[0] == "i"))
            return f"whole<{target}>({text}, {-high if target[0] == 'i' else -1.0}, {high})"
        if source != target and source in SCALARS and "b16" in (source, target):
            return f"({target})(f32){text}"  # back ends differ in whether they round twice
        return f"({target}){text}"

    def form(self, kind):
        forms = FLOAT_FORMS if kind in FLOATS else INTEGER_FORMS
        if kind in SUFFIXES:
            forms = self.pick([forms, forms, LIBRARY_FORMS])
        elif kind in PLAIN_INTEGERS:
            forms = self.pick([forms, forms, forms, PLAIN_INTEGER_FORMS, WIDENING_FORMS])
        wider = self.pick([other for other in INTEGERS if width(other) > width(kind)] or [kind])
        words = {
            "WIDTH": width(kind),
            "T": kind,
            "W": wider,
            "N": self.rng.randrange(width(kind)),
            "M": self.rng.randrange(width(wider)),
            "F": SUFFIXES.get(kind),
        }
        text = self.pick(forms)
        for word, meaning in words.items():
            text = text.replace(word, str(meaning))
        return text

    def expression(self, kind, depth):
        chance = self.rng.random()
        if depth <= 0 or chance < 0.1:
            leaf = self.rng.random()
            if leaf < 0.6:
                return self.converted(*self.place(depth), kind)
            return self.loaded(kind, depth) if leaf < 0.85 else self.literal(kind)
        if chance < 0.25:
            source = self.pick(SCALARS)
            return self.converted(self.expression(source, depth - 1), source, kind)
        form = f"{self.condition(depth - 1)} ? X : X" if chance < 0.33 else self.form(kind)
        first, *rest = form.split("X")
        return f"({kind})({first}{''.join(self.expression(kind, depth - 1) + text for text in rest)})"

    def condition(self, depth):
        chance, kind = self.rng.random(), self.pick(SCALARS)
        if chance < 0.25:
            return self.pick(
                [f"thread < {self.rng.randrange(THREADS)}", f"thread & {self.rng.randint(1, 40)}"]
            )
        if chance < 0.4 and depth > 0:
            return f"(({self.condition(depth - 1)}) {self.pick(['&&', '||'])} !({self.condition(depth - 1)}))"
        return f"{self.expression(kind, depth)} {self.pick(COMPARISONS)} {self.expression(kind, 0)}"

    def vector(self, element, count, depth):
        kind = f"vec<{element}, {count}>"
        if depth == 0:
            at = self.rng.randrange(len(self.vectors))
            source, size = self.vectors[at]
            if self.rng.random() < 0.3 or (source in FLOATS and element not in FLOATS):
                return f"({kind}{{{', '.join(self.expression(element, 0) for _ in range(count))}}})"
            order = ", ".join(str(self.rng.randrange(size)) for _ in range(count))
            return f"__builtin_convertvector(__builtin_shufflevector(v{at}, v{at}, {order}), {kind})"
        x, y = (self.vector(element, count, depth - 1) for _ in range(2))
        forms = [f"{x} {operator} {y}" for operator in ("+-*/" if element in FLOATS else "+-*&|^")]
        forms.append(f"{x} {self.pick(COMPARISONS)} {y} ? {x} : {y}")
        if element not in FLOATS:
            forms += [f"{x} {shift} ({y} & ({element}){width(element) - 1})" for shift in ("<<", ">>")]
            forms += [f"{x} {operator} (({y} & ({element})63) + ({element})1)" for operator in "/%"]
            forms += [
                f"__builtin_elementwise_{name}({x}, {y})" for name in ("min", "max", "add_sat", "sub_sat")
            ]
        return f"({kind})({self.pick(forms)})"

    def block(self, depth, exits):
        return (
            "{\n" + "".join(self.statement(depth, exits) + "\n" for _ in range(self.rng.randint(1, 2))) + "}"
        )

    def statement(self, depth, exits):
        """`exits` are the statements that can leave from here."""
        chance = self.rng.random()
        if self.rng.random() < 0.2 * depth:
            return self.control(depth - 1, exits)
        if chance < 0.55:
            place, kind = self.place(1)
            return f"{place} = {self.expression(kind, self.rng.randint(1, 3))};"
        if chance < 0.7:
            return f"out[{self.index(OUTPUTS, 1)}] += digest({self.expression(self.pick(SCALARS), 2)});"
        if chance < 0.83:
            at = self.rng.randrange(len(self.vectors))
            return f"v{at} = {self.vector(*self.vectors[at], self.rng.randint(1, 2))};"
        if self.has_helper and chance < 0.92:
            return f"{self.pick('st')} = helper({self.pick('st')}, in, out, thread);"
        return self.pick(["s = t;", "t = s;", f"if ({self.condition(1)}) {self.pick(exits)}"])

    def control(self, depth, exits):
        chance, counter, in_loop = self.rng.random(), f"n{depth}", [*exits, "break;", "continue;"]
        if chance < 0.5:
            other = f" else {self.block(depth, exits)}" if chance < 0.25 else ""
            return f"if ({self.condition(2)}) {self.block(depth, exits)}{other}"
        if chance < 0.85:
            leave = f"if ({self.condition(1)}) {self.pick(in_loop)}"
            body = f"{{ {self.block(depth, in_loop)} {leave} x0 += (decltype(x0)){counter}; }}"
            return f"for (u8 {counter} = 0; {counter} < {self.index(6, 2)}; {counter}++) {body}"
        cases = [f"case {n}: {self.block(depth, exits)} {self.pick(['break;', ''])}" for n in (0, 1, 3)]
        return f"switch ({self.index(5, 2)}) {{ {' '.join(cases)} }}"

    def body(self, statements, leave):
        """Every variable starts from the inputs and ends in the outputs."""
        lines = [f"{kind} x{at} = {self.loaded(kind, 0)};" for at, kind in enumerate(self.scalars)]
        results = [f"x{at}" for at in range(len(self.scalars))]
        for at, (element, count) in enumerate(self.vectors):
            elements = ", ".join(self.loaded(element, 0) for _ in range(count))
            lines.append(f"vec<{element}, {count}> v{at} = {{{elements}}};")
            results += [f"({element})v{at}[{index}]" for index in range(count)]
        lines += ["Record t = s;", *(self.statement(2, [leave]) for _ in range(statements))]
        results += [f"{name}.f{at}" for name in "st" for at in range(len(self.fields))]
        results += ["s.low", "t.high", *(f"s.array[{at}]" for at in range(3))]
        for at in range(OUTPUTS):
            digests = [f"digest({result}) * {2 * n + 1}" for n, result in enumerate(results[at::OUTPUTS])]
            lines.append(f"out[{at}] += {' + '.join(digests)};")
        return "\n".join([*lines, leave])

    def source(self):
        fields = " ".join(f"{kind} f{at};" for at, kind in enumerate(self.fields))
        packing = self.pick(["", "", "__attribute__((packed))"])
        parts = [
            f"struct {packing} Record {{ {fields} i32 low : 5; i32 high : 14; {self.array} array[3]; }};"
        ]
        parameters = "const u64 *in, u64 *out, u32 thread"
        if self.rng.random() < 0.2:
            head = f"static __device__ __attribute__((noinline)) Record helper(Record s, {parameters})"
            parts.append(f"{head} {{\n{self.body(1, 'return s;')}\n}}")
            self.has_helper = True
        start = ", ".join(self.loaded(kind, 0) for kind in [*self.fields, "i8", "i8", *[self.array] * 3])
        body = f"Record s = {{{start}}};\n{self.body(5, 'return;')}"
        return "\n".join([HEADER, *parts, f"static __device__ void compute({parameters}) {{\n{body}\n}}\n"])
