# A nonlinear dynamic system, learnt from its input u and its noisy output y. See docs/series.md.
data:
  train: ../datasets/plant.csv
  targets: [y]
  time: t
  lags: {y: [1-3], u: [1-2]}
  test: 0.25
layers:
  - {neurons: 16, transfer: tanh, name: hidden}
  - {neurons: 1, from: [hidden, input]}
training:
  folds: 3  # their held-out rows give the intervals
