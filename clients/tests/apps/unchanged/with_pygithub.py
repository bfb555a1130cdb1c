import sys

from github import Auth, Github

url, key, _ = sys.argv[1:]
github = Github(base_url=url, auth=Auth.Token(key), seconds_between_requests=0)
for _ in range(3):
    print(github.get_user("someone").login)
