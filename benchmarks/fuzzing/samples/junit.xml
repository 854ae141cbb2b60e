<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="cart" tests="2" failures="1" timestamp="2025-03-01T10:00:00">
<testcase classname="cart" name="pays" time="0.5" line="7"><failure message="500" type="E">trace</failure></testcase>
<testcase name="lists" time="1,5"><flakyFailure message="slow"/><system-out>out</system-out></testcase>
</testsuite>
</testsuites>
