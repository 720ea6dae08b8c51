"""Layer settings to blocks over one flat parameter vector."""
