_target_: emotune.text.witai.WitTranscriber
requests_per_minute: 55.0
timeout_seconds: 30.0
attempts: 5
