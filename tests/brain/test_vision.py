from concurrent.futures import ThreadPoolExecutor

from tests.brain.provider import replying
from tests.brain.served import error_of


def looking_at(name):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{name}"}}
    return [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]}]


def test_images_go_to_a_route_that_takes_them_or_are_refused(serve, provider):
    blind, seeing = provider("blind"), provider("seeing")
    routes = {"blind": {"url": blind.url, "images": False}, "seeing": {"url": seeing.url, "rank": 20}}
    brain = serve(routes=routes)
    assert brain.who_answers(messages=looking_at("cave")) == "seeing"
    assert seeing.last["messages"] == looking_at("cave")
    assert "brain.vision" in error_of(brain.chat(model="blind", messages=looking_at("cave")), 400)["message"]


def test_the_vision_route_describes_each_image_once(serve, provider):
    blind, eyes = provider("blind"), provider("eyes")
    routes = {"blind": {"url": blind.url, "images": False}, "eyes": {"url": eyes.url, "aliases": []}}
    brain = serve(routes=routes, vision="eyes", retries=0)
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda name: brain.who_answers("scout", messages=looking_at(name)), ["cave", "lake"] * 3)
        )
    assert answers == ["blind"] * 6
    assert len(eyes.posts) == 2
    assert blind.last["messages"][0]["content"][1] == {"type": "text", "text": "[An image: I am eyes]"}
    assert brain.gateway.usage_of("scout")["tokens_today"] == 80

    eyes.script = [replying(500)]
    assert "vision model eyes" in error_of(brain.chat(messages=looking_at("hill")), 502)["message"]
    assert brain.who_answers(messages=looking_at("hill")) == "blind"
    assert brain.route("blind")["errors"] == 0
