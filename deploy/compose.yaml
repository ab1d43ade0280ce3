# docs/guides/deploy.md has the steps. Voxline uses the host's network, to avoid a second NAT.
name: voxline

services:
  voxline:
    build: { context: .., dockerfile: deploy/Dockerfile }
    network_mode: host
    restart: unless-stopped
    depends_on: [nginx, coturn] # This keeps them running while Voxline drains.
    stop_grace_period: 70s # Keep this 35 s longer than --drain-seconds.
    volumes: ["models:/home/voxline/.cache"]
    env_file: .env # Put any other VOXLINE_<FLAG> here.
    environment:
      VOXLINE_HOST: 127.0.0.1
      VOXLINE_UDP_PORT: &udp_port "7882"
      VOXLINE_API_KEY: ${VOXLINE_API_KEY:?}
      VOXLINE_TURN_SECRET: ${VOXLINE_TURN_SECRET:?}
      VOXLINE_MEDIA_ADDRESS: ${OWN_IP:?}
      VOXLINE_PUBLIC_ADDRESS: ${PUBLIC_IP:?}
      VOXLINE_ICE_SERVER: turn:${PUBLIC_IP}:3478,turn:${PUBLIC_IP}:3478?transport=tcp

  nginx:
    image: nginx:stable
    network_mode: host
    restart: unless-stopped
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro", "./tls:/etc/voxline/tls:ro"]

  # It has a network of its own, so that its firewall changes nothing on the host.
  coturn:
    build: coturn
    ports: ["3478:3478/tcp", "3478:3478/udp"]
    cap_add: [NET_ADMIN]
    restart: unless-stopped
    volumes: ["./turnserver.conf:/etc/voxline/turnserver.conf:ro"]
    environment:
      TURN_SECRET: ${VOXLINE_TURN_SECRET:?}
      OWN_IP: ${OWN_IP:?}
      UDP_PORT: *udp_port
      WORKERS: ${VOXLINE_WORKERS:-1}

  prometheus:
    image: prom/prometheus:v2.53.5
    network_mode: host
    restart: unless-stopped
    secrets: [voxline_key]
    volumes:
      - ./prometheus.yml:/etc/voxline/prometheus.yml:ro
      - ./alerts.yml:/etc/voxline/alerts.yml:ro
      - metrics:/prometheus
    command:
      - --config.file=/etc/voxline/prometheus.yml
      - --web.listen-address=127.0.0.1:9090

secrets:
  voxline_key: { environment: VOXLINE_API_KEY }

volumes:
  models:
  metrics:
