name: DUPLICATE_TICK
title: One tick, two replicas, no overlap
story: >
  The job is quick, and B's clock is a moment behind A's. By the time B sees the
  tick, A has finished and released everything. Both get valid tokens.
safeguard: once-per-tick
first-token: 41
workers:
  A: {key: "02:00", write: add 10}
  B: {key: "02:00", write: add 10}
moves:
  - run A to read: A starts the 02:00 tick
  - run A: A adds 10 and releases
  - run B to leased: B finds the leases free
  - run B to read: B asks to claim the 02:00 tick
  - run B: B finishes its attempt
explore: {switches: any}
