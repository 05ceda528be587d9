"""Who speaks when, from the frames that the encoder computes anyway. See docs/voices.md."""

from tonfall.pipeline.diarization.clustering import find_speakers, whose_voice
from tonfall.pipeline.diarization.embedding import embed, voice_front_end
from tonfall.pipeline.diarization.splitting import split_by_voice

__all__ = ["embed", "find_speakers", "split_by_voice", "voice_front_end", "whose_voice"]
