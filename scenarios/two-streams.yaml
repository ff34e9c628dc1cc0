description: One stream makes the squares and another reads them, so an event must lie between the two.
ir: dependent-launch/waits.ll
grid: 2
block: 32
buffers:
  - {name: input, dtype: i32, shape: 64, init: 3}
  - {name: x, dtype: i32, shape: 64}
  - {name: squares, dtype: i32, shape: 64}
  - {name: out, dtype: i32, shape: 64}
variants:
  ordered:
    launches:
      - {copy: input, to: x, stream: producer}
      - {kernel: square, stream: producer, args: [{name: x}, {name: squares}, {name: n, value: 64}]}
      - {record: ready, stream: producer}
      - {wait: ready, stream: consumer}
      - {kernel: reverse, stream: consumer, args: [{name: x}, {name: squares}, {name: out}, {name: n, value: 64}]}
    expect: {outputs: {out: 12}}
  recorded-too-early:
    launches:
      - {copy: input, to: x, stream: producer}
      - {record: ready, stream: producer}
      - {kernel: square, stream: producer, args: [{name: x}, {name: squares}, {name: n, value: 64}]}
      - {wait: ready, stream: consumer}
      - {kernel: reverse, stream: consumer, args: [{name: x}, {name: squares}, {name: out}, {name: n, value: 64}]}
    expect: {findings: [data-race]}
