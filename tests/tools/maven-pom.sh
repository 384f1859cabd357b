#!/bin/sh
# Prints a pom.xml that builds and tests with the versions that Debian has packaged.
newest() {
  find "/usr/share/maven-repo/$1" -mindepth 1 -maxdepth 1 -name '[0-9]*' ! -name '*.x' -printf '%f\n' | sort -V | tail -n 1
}
plugin() {
  echo "<plugin><artifactId>$1</artifactId><version>$(newest "org/apache/maven/plugins/$1")</version></plugin>"
}
cat <<POM
<project>
  <modelVersion>4.0.0</modelVersion><groupId>app</groupId><artifactId>app</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>
  </dependencies>
  <build><plugins>$(plugin maven-resources-plugin)$(plugin maven-compiler-plugin)$(plugin maven-surefire-plugin)</plugins></build>
</project>
POM
