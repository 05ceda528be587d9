"""Transcription, and emotion from text. Only what runs them needs the `text` extra."""
