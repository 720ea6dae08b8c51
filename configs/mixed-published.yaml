# The network of mixed.yaml with the CreativeLus library's own recipe. The learning rate is far too high on
# purpose: nnrun notices, restores the weights and cuts it until training works.
data:
  train: ../datasets/mixed-train.csv
  validation: ../datasets/mixed-validation.csv
  targets: [y1, y2, y3, y4]
  scale: none

layers:
  - groups:
      - &soft {neurons: 6, transfer: leaky_relu, slope: 0.7}
      - &leaky {neurons: 4, transfer: leaky_relu}
      - *soft
      - *leaky
  - &interleaved
    groups:
      - {neurons: 4, transfer: tanh, links: [1, 3, 5, 7, 9]}
      - {neurons: 6, transfer: sigmoid, links: [2, 4, 6, 8, 10]}
      - {neurons: 4, transfer: tanh, links: [11, 13, 15, 17, 19]}
      - {neurons: 6, transfer: sigmoid, links: [12, 14, 16, 18, 20]}
  - groups:
      - {<<: *soft, links: [1-6]}
      - {<<: *leaky, neurons: 8, links: [7-14]}
      - {<<: *soft, links: [15-20]}
  - *interleaved
  - {<<: *soft, neurons: 4}

training:
  optimizer: sgd
  learning_rate: 100.1
  momentum: 0.8
  batch: 40
  sampling: random
  batches_per_epoch: 100
  epochs: 40000  # only a limit: the goal ends the run, after a few thousand on most seeds
  tolerance: 1e-4
  stop: {correct_rate: 0.985}
