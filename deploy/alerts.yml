groups:
  - name: voxline
    rules:
      - alert: VoxlineDown
        expr: up{job="voxline"} == 0
        for: 2m
        annotations: { summary: "Voxline does not answer." }

      - alert: VoxlineSlowFirstAudio
        expr: histogram_quantile(0.99, sum by (le) (rate(voxline_first_audio_seconds_bucket[10m]))) > 1
        for: 10m
        annotations: { summary: "P99 first audio is over 1 s. Lower --max-calls, or add cores." }

      - alert: VoxlineSlowVoiceToVoice
        expr: histogram_quantile(0.99, sum by (le) (rate(voxline_voice_to_voice_seconds_bucket[10m]))) > 3
        for: 10m
        annotations: { summary: "P99 voice to voice is over 3 s. voxline_stage_seconds says where." }

      - alert: VoxlineRepliesFailing
        expr: sum(rate(voxline_replies_total{outcome="failed"}[10m])) / sum(rate(voxline_replies_total[10m])) > 0.1
        for: 5m
        annotations: { summary: "Over a tenth of replies fail. Run voxline doctor." }

      - alert: VoxlineRefusingCalls
        expr: rate(voxline_calls_refused_total[10m]) > 0
        for: 15m
        annotations: { summary: "Calls are being refused for lack of room." }

      - alert: VoxlineRecordingsFailing
        expr: increase(voxline_recordings_failed_total[15m]) > 0
        annotations: { summary: "Recordings can't be written whole. Check the disk of --record." }
