# The parity of 3 bits on two hidden layers, with the network and the recipe of the bussilab.ann notebook.
data:
  train: ../datasets/parity-3.csv
  targets: [parity]

layers:
  - {neurons: 3, transfer: softplus}
  - {neurons: 3, transfer: softplus}
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
  restarts: 300
