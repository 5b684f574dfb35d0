name: CROSS_JOB_COLLISION
title: Two jobs, one resource
story: >
  A daily job (worker A) adds 10 to a summary while a backfill (worker B) adds
  20 to the same one. Their names differ, so each wins its own election.
safeguard: resource-key
first-token: 41
workers:
  A: {job: daily-summary, write: add 10}
  B: {job: backfill-summary, write: add 20}
moves:
  - run A to leased: The daily job takes its leases
  - run A to read: A claims and reads
  - run B to leased: The backfill asks for its leases
  - run B to read: B reads, if it was let in
  - run A: A adds 10 and releases
  - run B: B finishes its attempt
  - retry B to read: B starts over, unless it has committed
  - run B: B's retry adds 20
explore: {switches: any}
