# The parity of 2 bits, with the network and the recipe of the bussilab.ann notebook.
data:
  train: ../datasets/parity-2.csv
  targets: [parity]

layers:
  - {neurons: 2, transfer: softplus}
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
  restarts: 300
