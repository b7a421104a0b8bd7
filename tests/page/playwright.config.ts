import { defineConfig } from "@playwright/test";
import { launchOptions } from "../../www/tools/browser.ts";

export default defineConfig({
  testMatch: "*.test.*",
  outputDir: "../../target/page-tests",
  reporter: "list",
  workers: 1,
  timeout: 60_000,
  expect: { timeout: 15_000 },
  projects: [{ name: "chromium" }, { name: "firefox", testMatch: /(drafts|drafts-model|links|stored|updates)\.test/ }],
  use: { launchOptions, viewport: { width: 1440, height: 900 }, serviceWorkers: "block", actionTimeout: 15_000 },
});
