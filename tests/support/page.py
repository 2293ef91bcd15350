"""The dashboard in headless Chromium."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as Driver
from selenium.webdriver.common.by import By

from service import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run",
         "--no-proxy-server", "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Page:
    def __init__(self, downloads, size=(1500, 1000)):
        options = webdriver.ChromeOptions()
        # Chromium refuses its sandbox to root.
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.downloads = downloads
        self.browser = webdriver.Chrome(service=Driver(shutil.which("chromedriver")), options=options)
        self.browser.set_window_size(*size)

    def open(self, service):
        self.browser.get(service.url)
        return self

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def text(self, selector):
        """None unless the element is visible."""
        return self.run("const found = document.querySelector(arguments[0]);"
                        "return found?.checkVisibility({checkVisibilityCSS: true}) ? found.textContent : null",
                        selector)

    def wait_text(self, selector, part=""):
        try:
            return wait_for(lambda: (text := self.text(selector)) is not None and part in text and [text])[0]
        except AssertionError:
            raise AssertionError(f"{selector} shows {self.text(selector)!r}, and not {part!r}") from None

    def wait_gone(self, selector):
        wait_for(lambda: self.text(selector) is None)

    def element(self, selector):
        self.wait_text(selector)
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def box(self, selector):
        """Where it is in the window."""
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def point_at(self, selector):
        """Moves the mouse there, and returns the place."""
        def move():
            self.run("arguments[0].scrollIntoView({block: 'center'})", self.element(selector))
            box = self.box(selector)
            place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", **place})
            return self.box(selector) == box and place

        return wait_for(move)  # the page may change while the mouse is on its way

    def click_at(self, place, count=1):
        """On whatever is there by now. The second click of a double click has the count 2."""
        for kind in ("mousePressed", "mouseReleased"):
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent",
                                         {"type": kind, "button": "left", "clickCount": count, **place})

    def greys(self, selector):
        return self.run("const canvas = document.querySelector(arguments[0]);"
                        "const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);"
                        "return Array.from(data.filter((_, place) => place % 4 === 0))", selector)

    def download(self, selector, name):
        self.element(selector).click()
        file = self.downloads / name
        wait_for(lambda: file.exists() and file.stat().st_size)
        return file.read_text()

    def complaints(self):
        """Of the page's code and of its content policy. Refused requests are part of its life."""
        return [entry["message"] for entry in self.browser.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
