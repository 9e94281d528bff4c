"""How each API's requests and replies read in OpenAI's chat form. What is relayed is never translated."""
