"""Chromium's command line."""

_DISABLED_FEATURES = (
    # After a click, tasks would wait for a frame, and with them the requests that virtual time waits for.
    "DeferRendererTasksAfterInput",
    "PaintHolding",
    # These would move a page to another process or document host, and so to another clock.
    "BackForwardCache",
    "IsolateSandboxedIframes",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    # A task's own pages count as public, and could not use a server on this machine that it allows.
    "LocalNetworkAccessChecks",
    "BlockInsecurePrivateNetworkRequests",
    # A full Chromium's own traffic and windows.
    "AutofillServerCommunication",
    "HttpsUpgrades",
    "MediaRouter",
    "OptimizationHints",
    "Translate",
)

_BLINK_SETTINGS = (
    "fullscreenSupported=false",  # going full screen stops the frames
    # There is a mouse.
    *("primaryHoverType=2", "availableHoverTypes=2", "primaryPointerType=4", "availablePointerTypes=4"),
)

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # Apart, it could die unnoticed, and leave a page without its scripts.
    "--enable-features=NetworkServiceInProcess2",
    # One process, and so one virtual clock, for all the tabs and frames of a context.
    "--disable-site-isolation-trials",
    "--renderer-process-limit=1",
    # A frame shows all that has happened, drawn the same way each time.
    "--run-all-compositor-stages-before-draw",
    "--disable-new-content-rendering-timeout",
    "--disable-threaded-animation",
    "--disable-checker-imaging",
    "--disable-image-animation-resync",
    "--disable-partial-raster",
    "--disable-smooth-scrolling",
    "--allow-pre-commit-input",
    # And on any processor and display.
    "--disable-gpu",
    "--disable-skia-runtime-opts",
    "--disable-lcd-text",
    "--font-render-hinting=none",
    "--force-color-profile=srgb",
    "--force-device-scale-factor=1",
    "--lang=en-US",
    f"--blink-settings={','.join(_BLINK_SETTINGS)}",
    # Nothing is throttled or cut short by the wall clock.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--disable-hang-monitor",
    "--disable-popup-blocking",
    # No traffic but the task's. Contexts use a proxy under `.invalid` to refuse the rest.
    "--host-resolver-rules=MAP *.invalid ~NOTFOUND, MAP *.test ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-breakpad",
    "--disable-extensions",
    "--no-first-run",
    "--no-pings",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
    "--disable-dev-shm-usage",  # containers give it only 64 MB
)
