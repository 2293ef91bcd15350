"""The operator takes a new mask."""
import wire
from page import Page
from service import wait_for


def test_the_button_starts_a_new_roadmap(serve, tmp_path):
    service, page, frames = serve(), Page(tmp_path), wire.xray_frames(6)
    with page.browser, wire.Dealer(service) as client:
        client.send([wire.configuration("roadmap", overrun="wait", period_ms=60_000), *frames[:5]])
        page.open(service).wait_text(".caption", "Frame 4")
        page.click_at(page.point_at(".new-mask"))
        wait_for(lambda: service.api("scans/1")["settings"]["mask_number"] == "2")
        images, _ = client.send([frames[5], wire.CLOSE]).until_close()
        assert [image.attributes["Roadmap"] == "mask" for image in images] == [True] * 4 + [False, True]
        page.wait_gone(".new-mask")
        assert not page.complaints()
