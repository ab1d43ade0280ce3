# coturn, with a firewall for its own container. Keep the version at its newest security release.
FROM coturn/coturn:4.19.2

# start.sh needs root to load the firewall. coturn itself then runs as nobody.
USER root
RUN apt-get update && apt-get install -y --no-install-recommends nftables && rm -r /var/lib/apt/lists
COPY start.sh /usr/local/bin/
WORKDIR /etc/voxline
ENTRYPOINT ["sh", "/usr/local/bin/start.sh"]
