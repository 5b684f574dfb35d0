name: MIXED_VERSION_ROLLOUT
title: A rollout overtakes a worker
story: >
  A version 1 worker is in the middle of its job when a deployment raises the
  checkpoint schema, and then the minimum writer, to 2.
safeguard: version
first-token: 1
workers:
  A: {version: 1, write: token}
moves:
  - run A to leased: A, on version 1, takes both leases
  - run A to read: A claims and reads
  - raise-schema 2
  - raise-writer 2
  - run A to committed: A commits in the old format
  - run A: A releases its leases
explore: {switches: any}
