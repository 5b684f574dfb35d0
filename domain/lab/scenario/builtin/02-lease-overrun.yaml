name: LEASE_OVERRUN
title: An expired worker resumes
story: >
  Worker A freezes for longer than its lease. Worker B takes over and commits.
  Then A wakes up, unaware, and writes. Each writes its own token.
safeguard: fence
first-token: 41
workers:
  A: {write: token}
  B: {write: token}
moves:
  - run A to leased: A takes both leases
  - run A to read: A claims and reads
  - freeze A
  - expire A
  - run B to leased: B takes over
  - run B to read: B claims and reads
  - run B: B commits and releases
  - run A to committed: A resumes and commits
  - run A: A lets go of its leases
explore: {switches: any}
