"""Starts headless Chromium, which is found on PATH or in CHROMIUM."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
         "--disable-lcd-text"]


def start():
    binary, driver = shutil.which(os.environ.get("CHROMIUM", "chromium")), shutil.which("chromedriver")
    if not binary or not driver:
        raise RuntimeError("chromium and chromedriver must be on PATH; ./dev browser installs them")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):  # as root it does not start with a sandbox
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    browser = webdriver.Chrome(service=Service(driver), options=options)
    browser.set_script_timeout(300)
    return browser


def settle(browser):
    """Plots are drawn in the frame after the one that lays them out."""
    browser.execute_async_script("""
        const next = left => left ? requestAnimationFrame(() => next(left - 1)) : arguments[0]();
        next(4);""")


def set_screen(browser, width, height, scale=1, scheme="light"):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
