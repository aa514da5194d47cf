services:
  idle:
    command:
    - sleep
    - '3600'
