# The parity of 6 bits, with the network and the recipe of the bussilab.ann notebook.
data:
  train: ../datasets/parity-6.csv
  targets: [parity]

layers:
  - {neurons: 6, transfer: softplus}
  - {neurons: 1, transfer: sigmoid}

training:
  optimizer: lbfgs
  restarts: 300
