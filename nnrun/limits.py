"""The largest inputs that nnrun takes. Each is far above real use, and is checked before work starts."""

CONFIG_BYTES = 16 * 2**20
CONFIG_DEPTH = 64
CONFIG_VALUES = 2_000_000  # after aliases are expanded
GROUPS = 100_000  # after `repeat` is expanded
NEURONS = 20_000_000
LINKS = 200_000_000  # stored link-list entries; also the limit on parameters
RESTARTS = 100_000
LAG = 100_000  # steps
TABLE_BYTES = 8 * 2**30  # a table in memory, or a gzip file once unpacked
WORKBOOK_BYTES = 2**30  # an Excel workbook once unpacked
WORKBOOK_CELLS = 30_000_000  # in the rectangle around a sheet's cells; each takes about 80 bytes while it is read
COLUMNS = 2_000_000
LINE_BYTES = 256 * 2**20  # one line of a data file
QUOTED_BYTES = 32 * 2**20  # one row whose quoted cells run over several lines
MODEL_BYTES = 4 * 2**30
WORKING_BYTES = 16 * 2**30  # the encoded rows, or the buffers of one training run
LM_PARAMETERS = 5_000
