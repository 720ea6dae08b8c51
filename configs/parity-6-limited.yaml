# The parity of 6 bits from 64 rows drawn at random, judged on 64 others.
data:
  train: ../datasets/parity-6-drawn-64.csv
  validation: ../datasets/parity-6-validation.csv
  targets: [parity]

layers:
  - {neurons: 6, transfer: softplus}
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
  restarts: 300
