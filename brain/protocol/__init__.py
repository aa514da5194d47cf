"""OpenAI's request and answer formats. Nothing here touches the network."""
