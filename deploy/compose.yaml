# PANEL_PASSWORD=... BRAIN_KEY=... docker compose up --build
name: craftdeck

x-panel: &panel
  image: craftdeck:0.2.0
  build: ..
  restart: unless-stopped
  stop_grace_period: 3m  # bots leave, the server gets 60 s to save, then comes the last backup
  networks: [deck]

x-environment: &environment
  CRAFTDECK_CONFIG: /etc/craftdeck.yaml
  PANEL_PASSWORD: ${PANEL_PASSWORD:?Set PANEL_PASSWORD}

services:
  world:
    <<: *panel
    environment:
      <<: *environment
      RELAY_ALLOW_OFFLINE: ${RELAY_ALLOW_OFFLINE:-}
      RELAY_ALLOW_NAMES: ${RELAY_ALLOW_NAMES:-}
    ports: ["127.0.0.1:7860:7860", "25565:25565"]
    volumes:
      - ./roles/world.yaml:/etc/craftdeck.yaml:ro
      - world:/home/craftdeck/data
      - cache:/home/craftdeck/.cache

  bots:
    <<: *panel
    environment:
      <<: *environment
      BRAIN_API_KEY: ${BRAIN_KEY:?Set BRAIN_KEY}
    ports: ["127.0.0.1:7861:7860"]
    volumes:
      - ./roles/bots.yaml:/etc/craftdeck.yaml:ro
      - bots:/home/craftdeck/data
      - cache:/home/craftdeck/.cache

  brain:
    <<: *panel
    deploy: {replicas: 2}
    environment:
      <<: *environment
      API_KEY: ${BRAIN_KEY:?Set BRAIN_KEY}
    volumes:  # no data volume: two panels cannot share one, and a brain keeps nothing that matters
      - ./roles/brain.yaml:/etc/craftdeck.yaml:ro
      - cache:/home/craftdeck/.cache

networks:
  deck:
    ipam: {config: [{subnet: 10.213.0.0/24}]}  # within the private listener's range

volumes:
  world:
  bots:
  cache:
