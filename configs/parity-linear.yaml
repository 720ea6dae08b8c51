# A control: with no hidden layer, XOR cannot be learnt, and the loss stays at log(2) = 0.6931.
data:
  train: ../datasets/parity-2.csv
  targets: [parity]

layers:
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
