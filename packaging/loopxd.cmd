@echo off
rem Written by `loopx daemon install`, which would overwrite your changes.
rem The paths below are in UTF-8, and an exclamation mark in one is text.
chcp 65001 >nul
setlocal DisableDelayedExpansion
{{environment}}
"{{loopx}}" daemon start
if errorlevel 1 pause
