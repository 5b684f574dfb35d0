name: OWNER_TOKEN_AS_FENCE
title: The owner stands in for a token
story: >
  Every lease already has a unique owner, so why not compare those? A freezes
  holding one, B takes over with another, and both write.
safeguard: ordered-token
first-token: 41
seed: 1 # draws owners whose order is the reverse of their age, as half of all draws do
workers:
  A: {write: set 10}
  B: {write: set 20}
moves:
  - run A to leased: A takes both leases
  - run A to read: A claims and reads
  - freeze A
  - expire A
  - run B to leased: B takes over
  - run B to read: B claims and reads
  - run B: B writes 20 and releases
  - run A to committed: A resumes and writes 10
  - run A: A lets go of its leases
explore: {switches: any}
