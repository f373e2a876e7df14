# The embedding model that the real caches are tested with, 90 MB, into the Hugging Face cache.
wait_for_venv
.venv/bin/python -c "
from paribus.encoder import DEFAULT_MODEL, Encoder
Encoder(DEFAULT_MODEL)"
