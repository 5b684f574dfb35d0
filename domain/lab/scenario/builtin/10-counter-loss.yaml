name: COUNTER_LOSS
title: Redis forgets the counter
story: >
  While A is frozen, Redis restarts empty, and counts from 1 again. B now holds
  the lease with a lower token than A's. Afterwards an operator advances the
  namespace epoch, to stop whatever else is in flight.
safeguard: healing
first-token: 41
workers:
  A: {write: set 10}
  B: {write: set 20}
  C: {write: set 30}
moves:
  - run A to read: A takes its leases and reads
  - freeze A
  - lose-counter: Redis restarts empty
  - run B to leased: B takes the free leases
  - run B to read: B asks for the claim
  - run B: B finishes its attempt
  - run A: A resumes and commits
  - run C to read: C starts the next run
  - advance-epoch: An operator advances the epoch
  - run C: C finishes its attempt
  - retry C: C tries again in the new epoch
explore: {workers: 2, faults: 1}
