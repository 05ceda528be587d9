"""The stages from audio to records, the batch runner, and `Model`, their public face."""

from tonfall.pipeline.batches import Embeddings, Predictions, Timelines
from tonfall.pipeline.loading import load
from tonfall.pipeline.model import Model
from tonfall.pipeline.stream import Flushed, Stream
