"""OpenAI's APIs, as OpenAI, Azure and compatible servers speak them. `paths` picks the codec.

This file imports nothing, since other providers' codecs use `parts`.
"""
