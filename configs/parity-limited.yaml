# The parity of 3 bits from 24 rows drawn at random, judged on 20 others. fit.png ranks the restarts on both.
# With --set data.train=../datasets/parity-3-drawn-8.csv some patterns are never seen, and cannot be learnt.
data:
  train: ../datasets/parity-3-drawn-24.csv
  validation: ../datasets/parity-3-validation.csv
  targets: [parity]

layers:
  - {neurons: 3, transfer: softplus}
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
  restarts: 300
