name: REDIS_DECIDES_COMMIT
title: Check the lease, then write
story: >
  A careful worker asks Redis whether it still holds the lease just before it
  writes. It freezes between the answer and the write.
safeguard: database-decides
first-token: 41
workers:
  A: {write: token}
  B: {write: token}
moves:
  - run A to leased: A takes both leases
  - run A to read: A reads, and gets ready to write
  - freeze A: A freezes, one instruction before the write
  - expire A
  - run B to read: B takes over and reads
  - run B: B commits and releases
  - run A to committed: A resumes and writes
  - run A: A lets go of its leases
explore: {switches: any}
