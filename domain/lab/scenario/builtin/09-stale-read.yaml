name: STALE_READ
title: In token order, and still wrong
story: >
  A reads, stalls and loses its lease. B reads the same value. Then A adds 10
  and B adds 20, in the order of their tokens.
safeguard: claim
first-token: 41
workers:
  A: {write: add 10}
  B: {write: add 20}
moves:
  - run A to read: A takes its leases and reads
  - freeze A
  - expire A
  - run B to read: B takes over and reads
  - run A: A resumes and commits first
  - run B: B commits second
  - retry A to read: A starts over, unless it has committed
  - run A: A's retry adds 10
explore: {switches: any}
