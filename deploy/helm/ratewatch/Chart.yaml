apiVersion: v2
name: ratewatch
description: Shows how close you are to third-party API rate limits, and warns before the 429s start
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [rate-limit, prometheus, monitoring]
