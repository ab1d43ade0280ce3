"""The voices of hosted speech services: ElevenLabs and Azure Speech."""
